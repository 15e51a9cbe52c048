package api

import (
	"cmp"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"reeve/internal/guard/access"
	"reeve/internal/op"
)

const mediaBytes = "application/octet-stream"

// A description is an OpenAPI document in the making.
type description struct {
	*huma.OpenAPI
	schemas
}

// describe returns the OpenAPI 3.1 document of the routes, and of the server's own.
func describe(routes []*route, version string) *huma.OpenAPI {
	d := description{schemas: newSchemas()}
	d.OpenAPI = &huma.OpenAPI{
		OpenAPI: "3.1.0", Info: &huma.Info{Title: "Reeve", Version: cmp.Or(version, "unknown")},
		Paths: map[string]*huma.PathItem{},
		Components: &huma.Components{
			Schemas:         d.registry,
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
			Responses: map[string]*huma.Response{
				"Problem": {Description: "An error", Content: content(MediaProblem, d.output(reflect.TypeFor[Problem]()))},
			},
		},
	}
	for _, rt := range routes {
		d.addRoute(rt)
	}
	health := content(mediaJSON, d.output(reflect.TypeFor[Health]()))
	d.add(op.Spec{Name: "health", Summary: "Say that the server is alive", Route: "GET /healthz"}, health)
	d.add(op.Spec{Name: "ready", Summary: "Say whether the server takes work", Route: "GET /readyz"}, health)
	d.add(op.Spec{Name: "openapi", Summary: "Describe the API", Route: "GET /v1/openapi.json", Scope: access.Any},
		content(mediaJSON, &huma.Schema{Type: huma.TypeObject}))
	return d.OpenAPI
}

func content(mediaType string, schema *huma.Schema) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{mediaType: {Schema: schema}}
}

func bytesSchema() *huma.Schema { return &huma.Schema{Type: huma.TypeString, Format: "binary"} }

// add describes what every route has. One with no scope needs no token.
func (d description) add(s op.Spec, answer map[string]*huma.MediaType) *huma.Operation {
	method, path, _ := strings.Cut(s.Route, " ")
	noun, _, _ := strings.Cut(s.Name, " ")
	status, problem := cmp.Or(s.Status, http.StatusOK), &huma.Response{Ref: "#/components/responses/Problem"}
	o := &huma.Operation{
		Method: method, Path: path, OperationID: strings.ReplaceAll(s.Name, " ", "-"), Summary: s.Summary, Tags: []string{noun},
		Responses: map[string]*huma.Response{
			strconv.Itoa(status): {Description: http.StatusText(status), Content: answer}, "4XX": problem, "5XX": problem,
		},
	}
	if s.Scope != "" {
		o.Security = []map[string][]string{{"token": {string(s.Scope)}}}
	}
	d.AddOperation(o)
	return o
}

func (d description) addRoute(rt *route) {
	first := cmp.Or(rt.plain, rt.feed)
	o := d.add(first.Spec, d.answers(rt))
	if rt.feed != nil {
		o.Description = fmt.Sprintf("With `Accept: %s`: %s. Each event's `data` is an Event, and its `id` resumes the stream as `%s`.",
			MediaStream, rt.feed.Summary, HeaderLastEvent)
	}
	var members []op.Field
	for _, p := range rt.params() {
		switch p.Place {
		case InJSON:
			members = append(members, p.Field)
		case InBody:
			o.RequestBody = &huma.RequestBody{Description: p.Tag.Get("doc"), Required: true, Content: content(mediaBytes, bytesSchema())}
		default:
			o.Parameters = append(o.Parameters, d.parameter(p.Field, p.Name, string(p.Place), p.Place == InPath || p.Required()))
		}
		if header := p.Tag.Get("header"); header != "" {
			o.Parameters = append(o.Parameters, d.parameter(p.Field, header, "header", false))
		}
	}
	if len(members) > 0 {
		body := d.input(members)
		o.RequestBody = &huma.RequestBody{Required: len(body.Required) > 0, Content: content(mediaJSON, body)}
	}
}

func (d description) parameter(f op.Field, name, in string, required bool) *huma.Param {
	schema := d.field(f)
	schema.Nullable = false
	if in == string(InPath) && schema.Type == huma.TypeString {
		schema.MinLength = new(1)
	}
	return &huma.Param{Name: name, In: in, Required: required, Description: schema.Description, Schema: schema}
}

func (d description) answers(rt *route) map[string]*huma.MediaType {
	answers := map[string]*huma.MediaType{}
	switch {
	case rt.plain == nil:
	case rt.plain.out == reflect.TypeFor[op.Document]():
		answers = content("*/*", &huma.Schema{Description: "A document, in the format that its Content-Type names."})
	default:
		answers = content(mediaJSON, d.output(rt.plain.out))
	}
	if rt.feed != nil {
		answers[MediaStream] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString}}
	}
	return answers
}
