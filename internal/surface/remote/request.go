package remote

import (
	"bytes"
	"context"
	"encoding"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/trace"
	"reeve/internal/surface/api"
)

// request lays an input out as the server reads it.
func (c *Client) request(ctx context.Context, s op.Spec, in any) (*http.Request, error) {
	method, path, _ := strings.Cut(s.Route, " ")
	query, members, header := url.Values{}, map[string]any{}, http.Header{"Authorization": {"Bearer " + c.token}}
	var body io.Reader
	for _, p := range api.Params(s, reflect.TypeOf(in)) {
		field := reflect.ValueOf(in).FieldByIndex(p.Index)
		switch {
		case p.Place == api.InPath && wordOf(field) == "":
			return nil, hint.NotFound.Refusef("the %s is empty", p.Name)
		case p.Place == api.InPath:
			// Escaped, a word of dots is not taken for a step in the path.
			path = strings.Replace(path, "{"+p.Name+"}", strings.ReplaceAll(url.PathEscape(wordOf(field)), ".", "%2E"), 1)
		case p.Place == api.InBody:
			body, _ = field.Interface().(io.Reader)
			header.Set("Content-Type", "application/octet-stream")
		case field.IsZero() && !p.Required():
		case p.Place == api.InJSON:
			members[p.Name] = field.Interface()
		default:
			query[p.Name] = wordsOf(field)
		}
	}
	if len(members) > 0 {
		data, err := json.Marshal(members)
		if err != nil {
			return nil, hint.Invalid(err)
		}
		body = bytes.NewReader(data)
		header.Set("Content-Type", "application/json")
	} else if body != nil {
		body = io.NopCloser(body) // It is the caller's to close.
	}
	if scopes := access.From(ctx).Scopes; len(scopes) > 0 {
		header.Set(api.HeaderScopes, strings.Trim(fmt.Sprint(scopes), "[]"))
	}
	if within := access.From(ctx).Within; len(within) > 0 {
		header.Set(api.HeaderWithin, strings.Join(within, ","))
	}
	trace.Inject(ctx, header)
	r, err := http.NewRequestWithContext(ctx, method, c.server.String()+path, body)
	if err != nil {
		return nil, err
	}
	if c.Tenant != "" {
		header.Set(api.HeaderTenant, c.Tenant)
	}
	r.URL.RawQuery, r.Header = query.Encode(), header
	return r, nil
}

func wordsOf(field reflect.Value) (words []string) {
	if field.Kind() != reflect.Slice || field.Type().Elem().Kind() == reflect.Uint8 {
		return []string{wordOf(field)}
	}
	for _, item := range field.Seq2() {
		words = append(words, wordOf(item))
	}
	return words
}

// wordOf leaves what can't be encoded, such as NaN, empty, which the server refuses.
func wordOf(field reflect.Value) string {
	if field = reflect.Indirect(field); !field.IsValid() {
		return ""
	}
	if value, ok := field.Interface().(encoding.TextMarshaler); ok {
		word, _ := value.MarshalText()
		return string(word)
	}
	if field.Kind() == reflect.String {
		return field.String()
	}
	word, _ := json.Marshal(field.Interface())
	return string(word)
}
