package s3

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"reeve/internal/platform/hint"
)

// A store refuses its first request, if it has a status, and sends nothing anywhere.
type store struct {
	status       int
	code, region string
	asked        []string
}

func (s *store) RoundTrip(r *http.Request) (*http.Response, error) {
	if s.asked = append(s.asked, r.URL.String()); len(s.asked) > 1 || s.status == 0 {
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	}
	body := strings.NewReader("<Error><Code>" + s.code + "</Code></Error>")
	return &http.Response{StatusCode: s.status, Header: http.Header{"X-Amz-Bucket-Region": {s.region}}, Body: io.NopCloser(body)}, nil
}

func (s *store) open(t *testing.T, url string) *Bucket {
	env := map[string]string{"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_DEFAULT_REGION": "eu-west-1"}
	b, err := Open(url, func(name string) string { return env[name] })
	if err != nil {
		t.Fatal(err)
	}
	b.client.Transport = s
	return b
}

func TestABucketIsAddressedAsItsNameAndRegionNeed(t *testing.T) {
	for url, want := range map[string]string{
		"s3://b/p/":                             "https://b.s3.eu-west-1.amazonaws.com/p/k",
		"s3://b.example.com/p":                  "https://s3.eu-west-1.amazonaws.com/b.example.com/p/k",
		"s3://b?region=cn-north-1":              "https://b.s3.cn-north-1.amazonaws.com.cn/k",
		"s3://b.c?endpoint=http://store.test/x": "http://store.test/x/b.c/k",
	} {
		var s store
		if err := s.open(t, url).Put(t.Context(), "k", nil); err != nil || s.asked[0] != want {
			t.Errorf("%s is at %s: %v", url, s.asked, err)
		}
	}
}

func TestARefusalIsJudgedByItsCode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			store
			want string
		}{
			{store{status: 400, code: "RequestTimeout"}, "2 <nil>"},
			{store{status: 503, code: "SlowDown"}, "2 <nil>"},
			{store{status: 404, code: "NoSuchKey"}, "1 <nil>"},
			{store{status: 404, code: "NoSuchBucket", region: "eu-west-1"}, "AWS_ keys"},
			{store{status: 301, code: "PermanentRedirect", region: "us-west-2"}, "region=us-west-2"},
		} {
			err := c.open(t, "s3://b").Delete(t.Context(), "k")
			if got := fmt.Sprintln(len(c.asked), err, hint.Of(err)); !strings.Contains(got, c.want) {
				t.Errorf("%s: %s", c.code, got)
			}
		}
	})
}

// An endless store answers with an object that never ends.
type endless struct{ asked int }

func (e *endless) Read(p []byte) (int, error) { return len(p), nil }

func (e *endless) RoundTrip(*http.Request) (*http.Response, error) {
	e.asked++
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(e)}, nil
}

func TestAnObjectPastItsLimitIsRefusedAndNotAskedForAgain(t *testing.T) {
	var e endless
	b := new(store).open(t, "s3://b")
	b.client.Transport = &e
	if _, err := b.Get(t.Context(), "k"); !strings.Contains(fmt.Sprint(err), "larger than 65 MiB") || e.asked != 1 {
		t.Errorf("after %d requests: %v", e.asked, err)
	}
}
