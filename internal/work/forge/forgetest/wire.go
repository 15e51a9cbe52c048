package forgetest

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"time"

	"reeve/internal/work/forge"
)

type object = map[string]any

// wire is the Wire in front of a service.
type wire struct {
	kind forge.Kind
	next http.Handler

	mu        sync.Mutex
	faults    []*fault
	hooks     []hook
	seen      []string
	unchanged int
}

// A fault with no status loses the answer.
type fault struct {
	left    int
	pattern *regexp.Regexp
	status  int
	wait    time.Duration
}

type hook struct {
	pattern *regexp.Regexp
	call    func()
}

func (p Pattern) compile() *regexp.Regexp { return regexp.MustCompile(string(p)) }

func (w *wire) add(f fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.faults = append(w.faults, &f)
}

func (w *wire) Fail(n int, p Pattern, status int) { w.add(fault{n, p.compile(), status, 0}) }

func (w *wire) Limit(n int, p Pattern, wait time.Duration) {
	w.add(fault{n, p.compile(), http.StatusTooManyRequests, max(wait, time.Second)})
}

func (w *wire) Lose(n int, p Pattern) { w.add(fault{n, p.compile(), 0, 0}) }

func (w *wire) After(p Pattern, call func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.hooks = append(w.hooks, hook{p.compile(), call}); call == nil {
		w.hooks = nil
	}
}

func (w *wire) Requests(p Pattern) (n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	pattern := p.compile()
	for _, line := range w.seen {
		if pattern.MatchString(line) {
			n++
		}
	}
	return n
}

func (w *wire) Unchanged() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.unchanged
}

func (w *wire) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	// CGI takes no body of unknown length, which is how git sends a large pack.
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	line := requestLine(r, body)
	f := w.arrive(line)
	if f != nil && f.wait > 0 {
		limit(out, w.kind, f.wait)
		return
	} else if f != nil && f.status != 0 {
		refuse(out, w.kind, f.status, http.StatusText(f.status))
		return
	}
	answer := httptest.NewRecorder()
	w.next.ServeHTTP(answer, r)
	for _, call := range w.answered(line, answer.Code) {
		call()
	}
	if f != nil {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(out.Header(), answer.Header())
	out.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(out)
}

// requestLine words GraphQL as the REST request that would do the same, so that one Pattern fits both.
func requestLine(r *http.Request, body []byte) string {
	switch {
	case r.URL.Path != "/graphql":
		return r.Method + " " + r.URL.Path
	case bytes.Contains(body, []byte(`"query":"mutation Comment`)):
		return "POST /graphql/comments"
	case bytes.Contains(body, []byte(`"query":"mutation File`)):
		return "POST /graphql/issues"
	}
	return "GET /graphql"
}

func (w *wire) arrive(line string) *fault {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen = append(w.seen, line)
	for _, f := range w.faults {
		if f.left > 0 && f.pattern.MatchString(line) {
			f.left--
			return f
		}
	}
	return nil
}

func (w *wire) answered(line string, status int) (due []func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if status == http.StatusNotModified {
		w.unchanged++
	}
	for _, h := range w.hooks {
		if status < http.StatusBadRequest && h.pattern.MatchString(line) {
			due = append(due, h.call)
		}
	}
	return due
}

func reply(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}

// refuse answers with an error in a service's own shape.
func refuse(w http.ResponseWriter, kind forge.Kind, status int, message string) {
	switch kind {
	case forge.Jira:
		reply(w, status, object{"errorMessages": []string{message}, "errors": object{}})
	case forge.Sentry:
		reply(w, status, object{"detail": message})
	case forge.Linear:
		kind := "invalid input"
		switch {
		case status == http.StatusUnauthorized:
			kind, status = "authentication error", http.StatusBadRequest
		case status == http.StatusForbidden:
			kind, status = "forbidden", http.StatusBadRequest
		case status == http.StatusNotFound:
			message, status = "Entity not found: Issue", http.StatusOK
		case status >= http.StatusInternalServerError:
			kind = "internal error"
		}
		extensions := object{"type": kind, "userPresentableMessage": message}
		if kind == "invalid input" && status != http.StatusOK {
			message = "Argument Validation Error"
		}
		reply(w, status, object{"data": nil, "errors": []object{{"message": message, "extensions": extensions}}})
	default:
		reply(w, status, object{"message": message})
	}
}

func limit(w http.ResponseWriter, kind forge.Kind, wait time.Duration) {
	now := time.Now().Truncate(time.Second)
	h, reset, seconds := w.Header(), fmt.Sprint(now.Add(wait).Unix()), fmt.Sprint(int(wait.Seconds()))
	h.Set("Date", now.UTC().Format(http.TimeFormat))
	switch kind {
	case forge.GitHub:
		h.Set("X-RateLimit-Remaining", "0")
		h.Set("X-RateLimit-Reset", reset)
		refuse(w, kind, http.StatusForbidden, "API rate limit exceeded for user ID 1.")
	case forge.GitLab:
		h.Set("RateLimit-Remaining", "0")
		h.Set("RateLimit-Reset", reset)
		h.Set("Retry-After", seconds)
		http.Error(w, "Retry later", http.StatusTooManyRequests)
	case forge.Linear:
		h.Set("X-RateLimit-Requests-Remaining", "0")
		h.Set("X-RateLimit-Requests-Reset", reset+"000")
		reply(w, http.StatusBadRequest, object{"errors": []object{{"message": "Rate limit exceeded", "extensions": object{"code": "RATELIMITED"}}}})
	case forge.Sentry:
		h.Set("X-Sentry-Rate-Limit-Remaining", "0")
		h.Set("X-Sentry-Rate-Limit-Reset", reset)
		refuse(w, kind, http.StatusTooManyRequests, "You are attempting to use this endpoint too frequently.")
	default:
		h.Set("Retry-After", seconds)
		refuse(w, kind, http.StatusTooManyRequests, "Rate limit exceeded")
	}
}

func (w *wire) Delivery(secret string) (http.Header, []byte) {
	id := rand.Text()
	body := fmt.Appendf(nil, `{"action":"created","comment":{"id":%q},"webhookTimestamp":%d}`, id, time.Now().UnixMilli())
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	signature := hex.EncodeToString(mac.Sum(nil))
	h := http.Header{"Content-Type": {"application/json"}}
	for _, line := range map[forge.Kind][]string{
		forge.GitHub: {"X-GitHub-Event: issue_comment", "X-GitHub-Delivery: " + id, "X-Hub-Signature-256: sha256=" + signature},
		forge.GitLab: {"X-Gitlab-Event: Note Hook", "X-Gitlab-Event-UUID: " + id, "X-Gitlab-Token: " + secret},
		forge.Gitea:  {"X-Gitea-Event: issue_comment", "X-Gitea-Delivery: " + id, "X-Gitea-Signature: " + signature},
		forge.Jira:   {"X-Atlassian-Webhook-Identifier: " + id, "X-Hub-Signature: sha256=" + signature},
		forge.Linear: {"Linear-Event: Comment", "Linear-Delivery: " + id, "Linear-Signature: " + signature},
		forge.Sentry: {"Sentry-Hook-Resource: comment", "Request-ID: " + id, "Sentry-Hook-Signature: " + signature},
	}[w.kind] {
		name, value, _ := strings.Cut(line, ": ")
		h.Set(name, value)
	}
	return h, body
}
