package tool

import (
	"context"
	"errors"
	"strings"

	"reeve/internal/guard/rules"
)

const accessSchema = `{"type": "object", "required": ["kind", "target"], "properties": {
	"kind": {"type": "string", "enum": ["read", "write", "host"]}, "target": {"type": "string"}}}`

// waysOut follows the name of a bound that a command has met.
const waysOut = "If the task needs it, ask with the access tool, or run this one command with `outside` set"

// prepareAccess asks for a path or host. The gate's yes is the whole effect: it
// becomes a grant, and the next command's sandbox is made from the grants.
func (s *Set) prepareAccess(args *arguments) (call Call, err error) {
	kind, target := strings.ToLower(args.required("kind", "type")), args.required("target", "path", "host")
	switch kind {
	case "read":
		call.Action.Kind = rules.Read
		call.Action.Path, err = s.resolve(target)
	case "write", "edit":
		call.Action.Kind = rules.Edit
		call.Action.Path, err = s.resolve(target)
	case "host", "net":
		call.Action, err = rules.ParseAction("net", target, s.dir, "")
	default:
		err = errors.New("kind must be read, write or host")
	}
	call.Action.Widen, call.Summary = true, kind+" "+target
	call.Run = func(context.Context) Result {
		return Result{Text: "Granted for your next commands. Those that are running keep their old bounds.", Brief: "granted"}
	}
	return call, err
}
