// Package s3 keeps objects in a bucket of Amazon S3, or of a store that speaks its API.
// It does only what blobs need, with fixed keys, since the SDKs would cost an idle server megabytes.
package s3

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

const (
	// A request is tried up to tries times, for up to requestTime each.
	tries, requestTime = 4, 2 * time.Minute
	// maxObject is the most that is read of an answer.
	maxObject = 65 << 20
)

// A Bucket is a place for objects.
type Bucket struct {
	// base is the URL of the bucket and the prefix.
	base                      url.URL
	region, id, secret, token string
	client                    *http.Client
}

// Open reads a URL such as s3://bucket/prefix?endpoint=https://host&region=name, and the AWS_ variables.
func Open(given string, getenv func(string) string) (*Bucket, error) {
	u, err := url.Parse(given)
	if err != nil || u.Scheme != "s3" || u.Host == "" || u.User != nil {
		return nil, hint.With(hint.Invalidf("REEVE_BLOB_URL is not the URL of a bucket"), "Give one such as s3://BUCKET/PREFIX?endpoint=https://HOST, with the keys in the AWS_ variables.")
	}
	b := &Bucket{
		region: cmp.Or(u.Query().Get("region"), getenv("AWS_REGION"), getenv("AWS_DEFAULT_REGION"), "us-east-1"),
		id:     getenv("AWS_ACCESS_KEY_ID"), secret: getenv("AWS_SECRET_ACCESS_KEY"), token: getenv("AWS_SESSION_TOKEN"),
		client: &http.Client{Timeout: requestTime, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
	if b.id == "" || b.secret == "" {
		return nil, hint.With(hint.Invalidf("the bucket %s needs keys", u.Host), "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
	}
	b.base = url.URL{Scheme: "https", Host: u.Host + "." + amazonHost(b.region), Path: strings.TrimSuffix(u.Path, "/")}
	given = u.Query().Get("endpoint")
	// Amazon's certificate does not cover a host name with a bucket's dots in it.
	if given == "" && strings.Contains(u.Host, ".") {
		given = "https://" + amazonHost(b.region)
	}
	if given != "" {
		endpoint, err := url.Parse(given)
		if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" {
			return nil, hint.Invalidf("the endpoint in REEVE_BLOB_URL must be an http or https URL")
		}
		b.base = url.URL{Scheme: endpoint.Scheme, Host: endpoint.Host, Path: strings.TrimSuffix(endpoint.Path, "/") + "/" + u.Host + b.base.Path}
	}
	return b, nil
}

func amazonHost(region string) string {
	if strings.HasPrefix(region, "cn-") {
		return "s3." + region + ".amazonaws.com.cn"
	}
	return "s3." + region + ".amazonaws.com"
}

// Put stores an object.
func (b *Bucket) Put(ctx context.Context, key string, data []byte) error {
	_, err := b.do(ctx, http.MethodPut, key, data)
	return err
}

// Get returns one.
func (b *Bucket) Get(ctx context.Context, key string) ([]byte, error) {
	return b.do(ctx, http.MethodGet, key, nil)
}

// Delete removes one, if it is there.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	_, err := b.do(ctx, http.MethodDelete, key, nil)
	return err
}

// A refusal is an answer that is no success.
type refusal struct {
	Code, Message string
	status        int
	// region is the bucket's, if the store has named it.
	region string
}

func (r *refusal) Error() string { return fmt.Sprintf("%d %.60s %.200s", r.status, r.Code, r.Message) }

// passing reports whether another try can help. S3 gives an upload that has stalled a 400.
func (r *refusal) passing() bool {
	return r.status >= 500 || r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout || r.Code == "RequestTimeout"
}

// do may repeat any request, as each has the same effect twice.
func (b *Bucket) do(ctx context.Context, method, key string, body []byte) ([]byte, error) {
	for n := 1; ; n++ {
		answer, err := b.try(ctx, method, key, body)
		r, refused := errors.AsType[*refusal](err)
		advice := "Check REEVE_BLOB_URL and the AWS_ keys."
		switch {
		case err == nil, refused && method == http.MethodDelete && r.Code == "NoSuchKey": // Amazon does not mind, but others do.
			return answer, nil
		case refused && r.region != "" && r.region != b.region:
			advice = fmt.Sprintf("The bucket is in another region. Add region=%.40s to REEVE_BLOB_URL.", url.QueryEscape(r.region))
		}
		if refused && !r.passing() || errors.As(err, new(text.Oversize)) || n == tries {
			// Its cause is put in words only, lest it be taken for the loss of the database.
			return nil, hint.With(hint.Unavailable.Refusef("the object store at %s failed a %s: %s", b.base.Host, method, err.Error()), "%s", advice)
		}
		wait := 100 * time.Millisecond << n
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(wait/2 + rand.N(wait)):
		}
	}
}

func (b *Bucket) try(ctx context.Context, method, key string, body []byte) ([]byte, error) {
	target := b.base
	target.Path += "/" + key
	target.RawPath = escape(target.Path)
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	b.sign(request, body, time.Now().UTC())
	response, err := b.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(text.LimitSize(response.Body, "its answer", maxObject))
	if err != nil || response.StatusCode/100 == 2 {
		return answer, err
	}
	r := &refusal{status: response.StatusCode, region: response.Header.Get("X-Amz-Bucket-Region")}
	_ = xml.Unmarshal(answer, r) // The status alone will do.
	return nil, r
}

// escape leaves only the unreserved characters and slashes, as a signature's path must.
func escape(path string) string {
	return strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(path))
}

// sign follows AWS Signature Version 4, for a request with no query.
func (b *Bucket) sign(r *http.Request, body []byte, at time.Time) {
	digest := func(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
	stamp, payload := at.Format("20060102T150405Z"), digest(body)
	var names []string
	var headers string
	for _, h := range [][2]string{{"host", r.URL.Host}, {"x-amz-content-sha256", payload}, {"x-amz-date", stamp}, {"x-amz-security-token", b.token}} {
		if h[1] != "" {
			names, headers = append(names, h[0]), headers+h[0]+":"+h[1]+"\n"
			r.Header.Set(h[0], h[1])
		}
	}
	signed, scope := strings.Join(names, ";"), []string{stamp[:8], b.region, "s3", "aws4_request"}
	canonical := strings.Join([]string{r.Method, r.URL.EscapedPath(), "", headers, signed, payload}, "\n")
	key := []byte("AWS4" + b.secret)
	for _, part := range append(scope[:4:4], strings.Join([]string{"AWS4-HMAC-SHA256", stamp, strings.Join(scope, "/"), digest([]byte(canonical))}, "\n")) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	r.Header.Set("Authorization", fmt.Sprintf("AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s", b.id, strings.Join(scope, "/"), signed, hex.EncodeToString(key)))
}
