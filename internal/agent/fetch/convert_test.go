package fetch

import (
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestASmallPageCannotSwellAsMarkdown(t *testing.T) {
	at := &url.URL{Scheme: "http", Host: "a.test", Path: "/" + strings.Repeat("long/", 2000)}
	for name, page := range map[string]string{
		"table": "<table><tr>" + strings.Repeat("<th colspan=99>x", 30) + strings.Repeat("<tr><td>x", 1000),
		"links": strings.Repeat("<a href=b>x</a> ", 5000),
	} {
		if got, err := markdown(page, at); err != nil || len(got) > len(page) || !strings.Contains(got, "x") {
			t.Errorf("%s: %d bytes became %d, %v", name, len(page), len(got), err)
		}
	}
	if got, err := markdown("<table><tr><th>a<th>b<tr><td>1<td>2", at); err != nil || !strings.Contains(got, "| 1 | 2 |") {
		t.Errorf("a plain table became %q, %v", got, err)
	}
}

func FuzzAnyPageGivesTextOfABoundedSize(f *testing.F) {
	f.Add([]byte("<main><h1>a</h1><table><tr><td colspan=3 rowspan=-1>\xe9<a href=b><img src=c></a></table><script>x</script><ol start=9><li><pre>`"))
	f.Fuzz(func(t *testing.T, body []byte) {
		got, err := answer{url: &url.URL{Scheme: "http", Host: "a.test"}, contentType: "text/html", body: body}.text(t.Context())
		if err == nil && (!utf8.ValidString(got) || len(got) > maxLinkBytes) {
			t.Errorf("%q became %.200q", body, got)
		}
	})
}
