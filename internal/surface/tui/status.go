package tui

import (
	"fmt"
	"path"
	"strings"

	"reeve/internal/platform/config"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
	"reeve/internal/surface/wording"
)

// statusLines say who works, how and where, and what waits elsewhere. They are brief if one line can't hold them.
func (a *app) statusLines() (lines []string) {
	if a.talk.outlook.Mode == "" {
		return []string{""}
	}
	for _, brief := range []bool{false, true} {
		if lines = a.Flow("", a.In(paint.Dim, " · "), a.status(brief)...); len(lines) == 1 {
			break
		}
	}
	return first(lines, max(a.height/6, 1))
}

func (a *app) status(brief bool) []string {
	t, o := a.talk, a.talk.outlook
	dim := func(words string) string { return a.Line(paint.Dim, text.Shorten(words, either(brief, 24, 48))) }
	model := dim(either(brief && strings.Contains(wording.Model(o.Model), "/"), path.Base(o.Model), wording.Model(o.Model)))
	if o.Agent == config.BuiltinAgent && o.Model == "" {
		model = a.In(paint.Warn, "no model")
	}
	mode := map[string]paint.Style{"plan": paint.Accent, "ask": paint.Good, "edits": paint.Good, "auto": paint.Warn, "full": paint.Bad}[o.Mode]
	return []string{
		a.Line(paint.Accent, t.detail.Task), dim(o.Agent), model, a.Line(mode, o.Mode+either(brief, "", " mode")),
		either(o.Sandbox == "none", a.In(paint.Warn, "no sandbox"), dim(o.Sandbox)), dim(o.Branch),
		a.contextUsed(either(brief, " ctx", " context")), dim(either(t.detail.Usage.Calls == 0, "$0.00", t.detail.Usage.Cost())), a.elsewhere(),
	}
}

func (a *app) contextUsed(word string) string {
	switch use := a.talk.gauge.Context; {
	case use.Used == 0:
		return ""
	case use.Window == 0:
		return a.In(paint.Dim, text.Amount(use.Used)+word)
	default:
		percent := max(use.Used*100/use.Window, 1)
		return a.In(either(percent >= 80, paint.Warn, paint.Dim), fmt.Sprint(percent, "%", word))
	}
}
