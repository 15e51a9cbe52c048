package modeltest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"reeve/internal/platform/model"
)

// gemini is the Gemini API, with the signatures that Gemini 3 demands.
type gemini struct {
	model string
	sse   bool
}

type geminiContent struct {
	Role  string
	Parts []geminiPart
}

type geminiPart struct {
	Text             *string
	Thought          bool
	ThoughtSignature string
	InlineData       *struct {
		MimeType string
		Data     []byte
	}
	FunctionCall *struct {
		ID, Name string
		Args     json.RawMessage
	}
	FunctionResponse *struct {
		ID, Name string
		Response struct{ Output, Error string }
		Parts    []geminiPart
	}
}

func (g gemini) decode(r *Request) error {
	var body struct {
		SystemInstruction geminiContent
		Contents          []geminiContent
		Tools             []struct {
			FunctionDeclarations []struct {
				Name, Description                string
				Parameters, ParametersJSONSchema json.RawMessage
			}
		}
	}
	if err := cmp.Or(json.Unmarshal(r.Body, &body),
		onlyKeys(r.Body, "contents systemInstruction tools toolConfig generationConfig safetySettings cachedContent")); err != nil {
		return err
	}
	if !g.sse {
		return errors.New("this fake only streams with alt=sse")
	}
	r.Model = g.model
	for _, p := range body.SystemInstruction.Parts {
		r.System += *cmp.Or(p.Text, new(""))
	}
	for _, t := range body.Tools {
		for _, f := range t.FunctionDeclarations {
			schema := f.ParametersJSONSchema
			if f.Parameters != nil {
				schema = f.Parameters
				if err := checkGeminiSchema(schema); err != nil {
					return fmt.Errorf("function_declarations[%s].parameters: %w", f.Name, err)
				}
			}
			r.Tools = append(r.Tools, model.Tool{Name: f.Name, Description: f.Description, Schema: schema})
		}
	}
	for i, c := range body.Contents {
		if err := c.addTo(r); err != nil {
			return fmt.Errorf("contents[%d]: %w", i, err)
		}
	}
	return nil
}

func checkGeminiSchema(data json.RawMessage) error {
	var s struct {
		Type           string
		Enum, Required []string
		Properties     map[string]json.RawMessage
		Items          json.RawMessage
		AnyOf          []json.RawMessage
	}
	if err := cmp.Or(json.Unmarshal(data, &s), onlyKeys(data, "type format title description nullable enum items properties required anyOf "+
		"default example pattern minimum maximum minItems maxItems minLength maxLength minProperties maxProperties propertyOrdering")); err != nil {
		return err
	}
	switch kind := strings.ToUpper(s.Type); {
	case s.AnyOf == nil && !slices.Contains([]string{"STRING", "NUMBER", "INTEGER", "BOOLEAN", "ARRAY", "OBJECT"}, kind):
		return fmt.Errorf("invalid type %q", s.Type)
	case kind == "ARRAY" && s.Items == nil:
		return errors.New("items: missing field")
	case kind != "STRING" && s.Enum != nil:
		return errors.New("enum: only allowed for STRING type")
	case slices.ContainsFunc(s.Required, func(name string) bool { return s.Properties[name] == nil }):
		return errors.New("required: property is not defined")
	}
	var err error
	for _, property := range s.Properties {
		err = cmp.Or(err, checkGeminiSchema(property))
	}
	for _, choice := range s.AnyOf {
		err = cmp.Or(err, checkGeminiSchema(choice))
	}
	if s.Items != nil {
		err = cmp.Or(err, checkGeminiSchema(s.Items))
	}
	return err
}

func (c geminiContent) addTo(r *Request) error {
	role, ok := map[string]model.Role{"user": model.User, "model": model.Assistant}[c.Role]
	if !ok || len(c.Parts) == 0 {
		return errors.New("a content needs parts, and the role user or model")
	}
	firstCall := slices.IndexFunc(c.Parts, func(p geminiPart) bool { return p.FunctionCall != nil })
	for i, p := range c.Parts {
		signed := ""
		switch {
		case p.FunctionCall != nil:
			if signed = p.FunctionCall.Name; i == firstCall && p.ThoughtSignature == "" {
				return errors.New("function call is missing a thought_signature")
			}
			r.addCall(cmp.Or(p.FunctionCall.ID, signed), signed, p.FunctionCall.Args)
		case p.FunctionResponse != nil:
			f := p.FunctionResponse
			if f.Name == "" {
				return errors.New("function_response.name: Name cannot be empty")
			}
			r.addResult(model.Result{
				CallID: cmp.Or(f.ID, f.Name), Text: f.Response.Output + f.Response.Error, IsError: f.Response.Error != "",
				Images: geminiImages(f.Parts...),
			})
		case p.InlineData != nil:
			r.addImages(geminiImages(p)...)
		case p.Text == nil:
			return errors.New("required oneof field 'data' must have one initialized field")
		case p.Thought:
			r.addText(role, model.ThinkingPart, *p.Text)
		default:
			r.addText(role, model.TextPart, *p.Text)
		}
		const skip = "skip_thought_signature_validator"
		if !slices.Contains([]string{"", r.sign(signed), skip, base64.StdEncoding.EncodeToString([]byte(skip))}, p.ThoughtSignature) {
			return errors.New("corrupted thought signature")
		}
	}
	return nil
}

func geminiImages(parts ...geminiPart) (images []model.Image) {
	for _, p := range parts {
		if p.InlineData != nil {
			images = append(images, model.Image{MediaType: p.InlineData.MimeType, Data: p.InlineData.Data})
		}
	}
	return images
}

func candidate(part object) object {
	return object{"index": 0, "content": object{"role": "model", "parts": []object{part}}}
}

func (gemini) answer(s *stream, r Request, reply Reply) {
	send := func(part object) { s.send(object{"candidates": []object{candidate(part)}, "modelVersion": r.Model}) }
	for _, piece := range pieces(reply.Thinking) {
		send(object{"text": piece, "thought": true})
	}
	for _, piece := range pieces(reply.Text) {
		send(object{"text": piece})
	}
	for i, c := range reply.Calls {
		if !isObject(c.Arguments) {
			return
		}
		part := object{"functionCall": object{"id": c.ID, "name": c.Name, "args": json.RawMessage(c.Arguments)}}
		if i == 0 {
			part["thoughtSignature"] = r.sign(c.Name)
		}
		send(part)
	}
}

func (gemini) finish(s *stream, r Request, reply Reply) {
	part := object{"text": ""}
	if len(reply.Calls) == 0 && reply.Thinking != "" {
		part["thoughtSignature"] = r.sign("")
	}
	last := candidate(part)
	last["finishReason"] = reply.reason("STOP", "STOP", "MAX_TOKENS", "SAFETY")
	if c, ok := reply.malformed(); ok {
		last["finishReason"], last["finishMessage"] = "MALFORMED_FUNCTION_CALL", "Malformed function call: "+c.Name+c.Arguments
	}
	event := object{"candidates": []object{last}}
	if u := reply.Usage; !reply.NoUsage {
		thoughts := min(len(reply.Thinking)/4, u.OutputTokens)
		event["usageMetadata"] = object{
			"promptTokenCount": u.InputTokens, "cachedContentTokenCount": u.CachedTokens, "thoughtsTokenCount": thoughts,
			"candidatesTokenCount": u.OutputTokens - thoughts, "totalTokenCount": u.InputTokens + u.OutputTokens,
		}
	}
	s.send(event)
}

// malformed returns the first call whose arguments are no object.
func (reply Reply) malformed() (Call, bool) {
	for _, c := range reply.Calls {
		if !isObject(c.Arguments) {
			return c, true
		}
	}
	return Call{}, false
}

func (gemini) refusal(status int, message string) any {
	kind := map[int]string{
		http.StatusBadRequest:      "INVALID_ARGUMENT",
		http.StatusUnauthorized:    "UNAUTHENTICATED",
		http.StatusNotFound:        "NOT_FOUND",
		http.StatusTooManyRequests: "RESOURCE_EXHAUSTED",
	}[status]
	return object{"error": object{"code": status, "message": message, "status": cmp.Or(kind, "UNAVAILABLE")}}
}

func (gemini) overloaded(s *stream) {
	s.send(object{"error": object{"code": http.StatusServiceUnavailable, "message": "The model is overloaded.", "status": "UNAVAILABLE"}})
}

func (gemini) tooLong() string {
	return "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."
}
