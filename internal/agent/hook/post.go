package hook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
)

// post sends an HTTP hook its input, with no secret in it, and follows no redirect.
func (r *Runner) post(ctx context.Context, h config.Hook, input string) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.URL, bytes.NewReader(r.Masker.MaskJSON([]byte(input), false)))
	if err != nil {
		return reply{}, errors.New("its address can't be read")
	}
	action, err := rules.ParseAction("net", request.URL.Host, "", "")
	if verdict := r.Policy.Decide(action); err != nil || verdict.Decision == rules.Deny {
		return reply{}, cmp.Or(err, errors.New(verdict.Reason))
	}
	request.Header.Set("Content-Type", "application/json")
	for name, value := range h.Headers {
		request.Header.Set(name, os.Expand(value, func(variable string) string {
			if slices.Contains(h.Variables, variable) {
				return r.Getenv(variable)
			}
			return ""
		}))
	}
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	// The address itself may be a secret.
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if err != nil {
		return reply{}, cmp.Or(context.Cause(ctx), err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	said := strings.TrimSpace(string(body))
	switch {
	case err != nil:
		return reply{}, cmp.Or(context.Cause(ctx), err)
	case response.StatusCode/100 != 2:
		return reply{}, fmt.Errorf("it answered with the status %d", response.StatusCode)
	case len(body) > maxReply:
		return reply{}, errLongReply
	case strings.HasPrefix(said, "{"):
		return reply{stdout: said}, nil
	case said != "" && h.Guards():
		return reply{}, errors.New("its answer is not JSON")
	}
	return reply{}, nil
}
