package hook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"reeve/internal/platform/config"
)

// exitBlock is the exit status by which a command says no.
const exitBlock = 2

// decisive finds a refusal or a doubt in what is not JSON as a whole.
var decisive = regexp.MustCompile(`(?i)(decision|behavior)["']?\s*:\s*["'](deny|block|ask|defer)["']|["']continue["']\s*:\s*false`)

// A reply is what a hook has sent back.
type reply struct {
	code           int
	stdout, stderr string
	// advice goes with a failure.
	advice string
}

// output is the JSON that a reply may hold.
type output struct {
	Continue                                    *bool
	StopReason, SystemMessage, Decision, Reason string
	HookSpecificOutput                          struct {
		PermissionDecision, PermissionDecisionReason, AdditionalContext string
		UpdatedInput, UpdatedToolOutput, UpdatedMCPToolOutput           json.RawMessage
		Decision                                                        struct {
			Behavior, Message string
			Interrupt         bool
			UpdatedInput      json.RawMessage
		}
	}
}

// verdict reads a reply. The message is for a person, and an error is the hook's failure.
func (r reply) verdict(h config.Hook, tidy func(string) string) (v Verdict, message string, err error) {
	var out output
	said := strings.TrimSpace(strings.TrimPrefix(r.stdout, "\ufeff"))
	addsContext := slices.Contains([]string{"UserPromptSubmit", "SessionStart"}, h.Event)
	// Where text is context, it may well begin with a brace.
	isJSON := strings.HasPrefix(said, "{") && (!addsContext || json.Valid([]byte(said)))
	if isJSON {
		err = json.Unmarshal([]byte(said), &out)
	} else if decisive.MatchString(said) {
		// Taken for plain text, a refusal that is misquoted or follows a greeting would count as a yes.
		err = errors.New("a decision must be valid JSON, and all that is printed")
	}
	own := out.HookSpecificOutput
	decision := strings.ToLower(cmp.Or(own.PermissionDecision, own.Decision.Behavior, out.Decision))
	reason := tidy(cmp.Or(own.PermissionDecisionReason, own.Decision.Message, out.Reason, r.stderr))
	switch {
	case r.code == exitBlock, decision == "deny", decision == "block", strings.EqualFold(out.Decision, "block"):
		if reason == "" {
			reason, out.SystemMessage = tidy(out.SystemMessage), ""
		}
		v.Block = cmp.Or(reason, "the hook gave no reason")
	case r.code != 0:
		return v, "", fmt.Errorf("exit status %d: %s%s", r.code, cmp.Or(strings.TrimSpace(r.stderr), "it printed no error"), r.advice)
	case err != nil:
		return v, "", fmt.Errorf("its output is not the JSON of a hook: %w", err)
	case decision == "ask", decision == "defer":
		v.Doubt = cmp.Or(reason, "it gave no reason")
	case decision == "allow", decision == "approve":
		// A yes to another call is none to this one.
		v.Allow = (h.Scope == config.User || h.Scope == config.Managed) && given(own.Decision.UpdatedInput) == nil
	case decision != "":
		return v, "", fmt.Errorf("%.40q is not a decision", decision)
	}
	if out.Continue != nil && !*out.Continue || own.Decision.Interrupt {
		v.Halt = cmp.Or(tidy(out.StopReason), reason, "the hook gave no reason")
	}
	if v.Context = tidy(own.AdditionalContext); !isJSON && addsContext && r.code == 0 {
		v.Context = tidy(said)
	}
	v.Input, v.Output = given(own.UpdatedInput), given(own.UpdatedToolOutput, own.UpdatedMCPToolOutput)
	return v, tidy(out.SystemMessage), nil
}

func given(values ...json.RawMessage) json.RawMessage {
	for _, value := range values {
		if len(value) > 0 && string(value) != "null" {
			return value
		}
	}
	return nil
}
