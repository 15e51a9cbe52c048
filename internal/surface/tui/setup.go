package tui

import (
	"strings"

	"reeve/internal/op"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
	"reeve/internal/surface/wording"
)

// setUp is the first run: who does the work, a key if that needs one, and trust.
func (a *app) setUp() {
	p := a.choose("Who should do the work?", nil)
	p.empty, p.dismissed = "Looking for keys, local models and agents…", func() { a.out.remark(wording.Plain, "/setup asks again.") }
	p.deaf = true
	call(a, op.Discover(), struct{}{}, func(found op.Discovery) {
		p.body.prose = true
		p.body.setLines([]string{a.In(paint.Dim, "  Your choice is tried with one small call, and then saved in your settings.")})
		p.set(append(a.foundChoices(found), a.keyChoices(found)...))
		p.beWary()
	})
}

func (a *app) foundChoices(found op.Discovery) (choices []choice) {
	add := func(label, detail string, in op.UseInput) {
		choices = append(choices, choice{label: label, detail: detail, act: func() { a.use(in) }})
	}
	for _, p := range found.Providers {
		add(p.Name, "Reeve's own agent, with the key in your "+p.KeyFrom, op.UseInput{Model: p.Name})
	}
	for _, agent := range found.Agents {
		if agent.NeedsLogin {
			choices = append(choices, choice{label: agent.Name, detail: "installed, and needs a login", act: func() {
				a.out.remark(wording.Warn, "Sign in with `reeve agent login "+agent.Name+"`, and then run /setup.")
			}})
			continue
		}
		paid := either(len(agent.Keys) == 0, "", "paid for by "+strings.Join(agent.Keys, ", "))
		add(agent.Name, text.Dotted(either(agent.HasLogin, "installed, and signed in", "installed"), paid), op.UseInput{Agent: agent.Name})
	}
	for _, server := range found.Servers {
		for _, id := range server.Models {
			add(id, "a local model at "+server.BaseURL, op.UseLocal(server, id))
		}
	}
	return choices
}

func (a *app) keyChoices(found op.Discovery) (choices []choice) {
	has := map[string]bool{}
	for _, p := range found.Providers {
		has[p.Name] = true
	}
	for _, p := range [][2]string{{"anthropic", "an Anthropic"}, {"openai", "an OpenAI"}, {"google", "a Gemini"}} {
		if !has[p[0]] {
			choices = append(choices, choice{label: "Enter " + p[1] + " key", act: func() {
				key := a.askFor("Paste "+p[1]+" API key", "It is stored encrypted, and never shown to an agent", func(key string) { a.use(op.UseInput{Model: p[0], Key: key}) })
				key.secret, key.dismissed = true, a.setUp
			}})
		}
	}
	return append(choices, choice{label: "Name a model server", detail: "any that speaks Chat Completions", act: func() {
		a.askFor("The server's URL, and after a space the model", "http://127.0.0.1:8080/v1 qwen3-coder", func(typed string) {
			if words := strings.Fields(typed); len(words) == 2 {
				a.use(op.UseInput{Model: "local/" + words[1], BaseURL: words[0]})
			} else {
				a.fail(hint.Invalidf("that is not a URL and a model"))
				a.setUp()
			}
		}).dismissed = a.setUp
	}})
}

func (a *app) use(in op.UseInput) {
	done := a.errand("Trying " + in.Agent + in.Model)
	a.inTurn(func() func() step {
		return attempt(a, op.Use(), in, func(used op.InUse, err error) {
			if done(); err != nil {
				a.fail(err)
				a.setUp()
				return
			}
			a.out.remark(wording.Good, either(used.Agent == config.BuiltinAgent, wording.Model(used.Model), used.Agent)+" works, and is saved as your usual choice.")
			a.change(op.OutlookInput{Agent: used.Agent, Model: used.Model}, a.fail, func() {
				if a.composer.String() == "" {
					a.offerTrust(false, func() {})
				}
			})
		})
	})
}
