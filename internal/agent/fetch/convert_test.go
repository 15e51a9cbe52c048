package fetch

import (
	"net/url"
	"strings"
	"testing"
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
