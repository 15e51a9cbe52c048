package acp

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	sdk "github.com/coder/acp-go-sdk"

	"reeve/internal/op"
	"reeve/internal/platform/text"
)

// A command is a prompt that starts with a slash and its name.
type command struct {
	name, argument, summary string
	run                     func(t *thread, ctx context.Context, argument string) (sdk.PromptResponse, error)
}

func commands() []command {
	return []command{
		{"verify", "COMMAND", "Set the check that work must pass, or show the checks", answering((*thread).verify)},
		{"continue", "", "Go on with work that was stopped", func(t *thread, ctx context.Context, words string) (sdk.PromptResponse, error) {
			return t.work(ctx, words, nil)
		}},
		{"usage", "", "Show this session's tokens and cost", answering((*thread).spending)},
		{"help", "", "List these commands", answering((*thread).help)},
	}
}

func (t *thread) commandsUpdate(ctx context.Context) sdk.SessionUpdate {
	update := &sdk.SessionAvailableCommandsUpdate{}
	all := commands()
	// A prompt says what is wrong with the session.
	listed, _ := op.ListSlashCommands().Call(ctx, t.agent.node, op.SlashInput{Session: string(t.id)})
	for _, c := range listed.Items {
		if (c.Source == "skill" || c.Source == "command") && !slices.ContainsFunc(all, func(own command) bool { return own.name == c.Name }) {
			all = append(all, command{name: c.Name, argument: c.Hint, summary: c.Description})
		}
	}
	for _, c := range all {
		offered := sdk.AvailableCommand{Name: c.name, Description: c.summary}
		if c.argument != "" {
			offered.Input = &sdk.AvailableCommandInput{Unstructured: &sdk.UnstructuredCommandInput{Hint: c.argument}}
		}
		update.AvailableCommands = append(update.AvailableCommands, offered)
	}
	return sdk.SessionUpdate{AvailableCommandsUpdate: update}
}

// commandIn leaves any other word after a slash to the agent, as it may be a path.
func commandIn(blocks []sdk.ContentBlock) (_ command, argument string, ok bool) {
	if len(blocks) == 0 || blocks[0].Text == nil {
		return command{}, "", false
	}
	for _, c := range commands() {
		rest, ok := strings.CutPrefix(strings.TrimSpace(blocks[0].Text.Text), "/"+c.name)
		if ok && (rest == "" || unicode.IsSpace(rune(rest[0]))) {
			return c, strings.TrimSpace(rest), true
		}
	}
	return command{}, "", false
}

// answering makes a command that Reeve answers itself.
func answering(answer func(*thread, context.Context, string) (string, error)) func(*thread, context.Context, string) (sdk.PromptResponse, error) {
	return func(t *thread, ctx context.Context, argument string) (sdk.PromptResponse, error) {
		words, err := answer(t, ctx, argument)
		if err == nil {
			t.view.tell(words)
		}
		return sdk.PromptResponse{StopReason: sdk.StopReasonEndTurn}, err
	}
}

func (t *thread) verify(ctx context.Context, check string) (string, error) {
	if check != "" {
		edit := op.EditSessionInput{SessionEdit: op.SessionEdit{SessionID: t.name()}, Verify: []string{check}}
		if _, err := op.EditSession().Call(ctx, t.agent.node, edit); err != nil {
			return "", err
		}
	}
	s, err := op.ShowSession().Call(ctx, t.agent.node, t.name())
	if len(s.Options.Verify) == 0 {
		return "This session has no checks besides any in the settings. Set one with /verify COMMAND.", err
	}
	return "Work is done only when this passes:\n\n    " + strings.ReplaceAll(strings.Join(s.Options.Verify, "\n"), "\n", "\n    "), err
}

func (t *thread) spending(ctx context.Context, _ string) (string, error) {
	s, err := op.ShowSession().Call(ctx, t.agent.node, t.name())
	u := s.Usage
	return fmt.Sprintf("%s, %d tokens in (%d cached) and %d out: %s.", text.Count(u.Calls, "model call"), u.InputTokens, u.CachedTokens, u.OutputTokens, u.Cost()), err
}

func (t *thread) help(context.Context, string) (string, error) {
	var b strings.Builder
	for _, c := range commands() {
		fmt.Fprintf(&b, "- `/%s`: %s\n", strings.TrimSpace(c.name+" "+c.argument), c.summary)
	}
	return b.String() + "\nIn a terminal, this session is: `reeve session show " + string(t.id) + "`", nil
}
