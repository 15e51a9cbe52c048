package catalog

import (
	"strings"
	"testing"
)

func TestEveryRowCanBeLookedUp(t *testing.T) {
	for row := range strings.Lines(table) {
		api, id, _ := strings.Cut(strings.Fields(row)[0], "/")
		if api == "#" {
			continue
		}
		e, ok := Lookup(api, id)
		if p := e.Price; !ok || e.Window < 100_000 || e.MaxOutput == 0 || p.Input == 0 || p.CacheRead > p.Input ||
			p.CacheWrite < p.Input || p.LongAbove > 0 && p.Long.Input <= p.Input {
			t.Errorf("%s/%s is %+v", api, id, e)
		}
	}
}

func TestOnlyADateMayDiffer(t *testing.T) {
	for id, want := range map[string]bool{
		"gpt-5.5": true, "gpt-5.5-2026-04-23": true, "gpt-5.5-20260423": true,
		"gpt-5.5-ultra": false, "gpt-5.55": false, "gpt-5.5-99999999": false, "gpt": false, "": false, "claude-opus-5": false,
	} {
		if _, got := Lookup("openai", id); got != want {
			t.Errorf("%q is known: %v", id, got)
		}
	}
}
