package ui_test

import (
	"strings"
	"testing"

	"reeve/internal/surface/web/ui"
)

func TestOnlyAWebAddressFromOutsideIsALink(t *testing.T) {
	for address, isLink := range map[string]bool{
		"https://example.com/1": true, "HTTP://example.com": true,
		"javascript:alert(1)": false, "mailto:a@example.com": false, "//example.com": false, "/settings": false, "https:settings": false, "": false,
	} {
		var page strings.Builder
		if err := ui.Outside(address, "<b>").Render(t.Context(), &page); err != nil || strings.Contains(page.String(), "href") != isLink || strings.Contains(page.String(), "<b>") {
			t.Errorf("%q is shown as %s (%v)", address, &page, err)
		}
	}
}
