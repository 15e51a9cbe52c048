package app_test

import (
	"strings"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
)

func TestEveryOperationHasACommandWithHelp(t *testing.T) {
	w := newWorld(t, modeltest.Steps())
	for _, o := range op.All() {
		s := o.Describe()
		out, err := w.command(append(strings.Fields(s.Name), "--help")...).CombinedOutput()
		w.must(err)
		wants := []string{s.Summary, "Usage:\n  reeve " + s.Name}
		in, _ := o.Types()
		for _, f := range op.Fields(in) {
			if arg := f.Tag.Get("arg"); arg != "" {
				wants = append(wants, arg)
			} else if f.Tag.Get("cli") == "" && f.Type.String() != "io.Reader" {
				wants = append(wants, "--"+f.Flag())
			}
		}
		w.contains("the help of "+s.Name, string(out), wants...)
	}
}
