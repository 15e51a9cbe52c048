package modeltest

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"reeve/internal/platform/model"
)

const maxImage = 5 << 20

func (r *Request) add(role model.Role, p model.Part) {
	if n := len(r.Messages); n == 0 || r.Messages[n-1].Role != role {
		r.Messages = append(r.Messages, model.Message{Role: role})
	}
	last := &r.Messages[len(r.Messages)-1]
	last.Parts = append(last.Parts, p)
}

func (r *Request) addText(role model.Role, kind model.PartKind, s string) {
	if s != "" {
		r.add(role, model.Part{Kind: kind, Text: s})
	}
}

func (r *Request) addCall(id, name string, arguments []byte) {
	r.add(model.Assistant, model.Part{Kind: model.CallPart, Call: &model.Call{ID: id, Name: name, Arguments: arguments}})
}

func (r *Request) addResult(result model.Result) {
	r.add(model.User, model.Part{Kind: model.ResultPart, Result: &result})
}

func (r *Request) addImages(images ...model.Image) {
	for _, image := range images {
		r.add(model.User, model.Part{Kind: model.ImagePart, Image: &image})
	}
}

// check rejects what every service rejects.
func (r *Request) check() error {
	if r.Model == "" || len(r.Messages) == 0 {
		return errors.New("model and messages are required")
	}
	for i, t := range r.Tools {
		if !isName(t.Name) || slices.ContainsFunc(r.Tools[:i], func(u model.Tool) bool { return u.Name == t.Name }) {
			return fmt.Errorf("tools.%d: the name %q is invalid or repeated", i, t.Name)
		}
		if err := checkSchema(r.API, t.Schema); err != nil {
			return fmt.Errorf("tools.%d: %w", i, err)
		}
	}
	var open []string
	for i, m := range r.Messages {
		for _, p := range m.Parts {
			var err error
			if open, err = checkPart(p, m.Role, open); err != nil {
				return fmt.Errorf("messages.%d: %w", i, err)
			}
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the call %q has no result", open[0])
	}
	return nil
}

// checkPart returns the calls that are open after p, given those open before.
func checkPart(p model.Part, role model.Role, open []string) ([]string, error) {
	switch {
	case p.Kind == model.ResultPart:
		i := slices.Index(open, p.Result.CallID)
		if i < 0 {
			return nil, fmt.Errorf("the result %q answers no call in the message before it", p.Result.CallID)
		}
		return slices.Delete(open, i, i+1), checkImages(p.Result.Images...)
	case role == model.User && len(open) > 0:
		return nil, fmt.Errorf("the call %q has no result right after it", open[0])
	case p.Kind == model.ImagePart:
		return open, checkImages(*p.Image)
	case p.Kind == model.CallPart:
		if !isName(p.Call.Name) || !isObject(string(p.Call.Arguments)) {
			return nil, fmt.Errorf("the call %q has an invalid name, or arguments that are no object", p.Call.ID)
		}
		return append(open, p.Call.ID), nil
	default:
		return open, nil
	}
}

// checkIDs rejects call ids that are repeated, or are not valid.
func (r *Request) checkIDs(valid func(string) bool) error {
	seen := make(map[string]bool, len(r.Messages)/2)
	for _, m := range r.Messages {
		for _, c := range m.Calls() {
			if seen[c.ID] || !valid(c.ID) {
				return fmt.Errorf("the call id %q is invalid or repeated", c.ID)
			}
			seen[c.ID] = true
		}
	}
	return nil
}

func checkImages(images ...model.Image) error {
	for _, image := range images {
		if actual := http.DetectContentType(image.Data); actual != image.MediaType || !strings.HasPrefix(actual, "image/") {
			return fmt.Errorf("the image is said to be %s, but is %s", image.MediaType, actual)
		}
		if len(image.Data) > maxImage {
			return errors.New("the image exceeds 5 MB")
		}
	}
	return nil
}

// fromDataURL returns an image that fails its check if url is not one.
func fromDataURL(url string) model.Image {
	mediaType, encoded, _ := strings.Cut(strings.TrimPrefix(url, "data:"), ";base64,")
	data, _ := base64.StdEncoding.DecodeString(encoded)
	return model.Image{MediaType: mediaType, Data: data}
}

func isName(s string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return s != "" && len(s) <= 64 && strings.Trim(s, allowed) == ""
}

func isObject(s string) bool {
	return strings.HasPrefix(strings.TrimSpace(s), "{") && json.Valid([]byte(s))
}

// sign vouches that this API and model wrote content, with no state to keep.
func (r *Request) sign(content string) string {
	sum := sha256.Sum256([]byte(string(r.API) + "\x00" + r.Model + "\x00" + content))
	return base64.StdEncoding.EncodeToString(sum[:])
}

// onlyKeys rejects an object that has a member other than those allowed.
func onlyKeys(data []byte, allowed string) error {
	var members map[string]ignored
	if err := json.Unmarshal(data, &members); err != nil {
		return err
	}
	for key := range members {
		if !slices.Contains(strings.Fields(allowed), key) {
			return fmt.Errorf("unknown parameter %q", key)
		}
	}
	return nil
}

type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }

// textOr is content that may be a string or a list of T.
type textOr[T any] struct {
	Text string
	List []T
}

func (c *textOr[T]) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, &c.List)
	}
	return json.Unmarshal(data, &c.Text)
}
