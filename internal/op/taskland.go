package op

import (
	"cmp"
	"context"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/land"
)

// LandOptions say how work lands.
type LandOptions struct {
	Strategy string `json:"strategy,omitempty" value:"WORD" doc:"merge (the default), squash or rebase"`
	Push     string `json:"push,omitempty" value:"REMOTE" doc:"then push the target to this remote, such as origin"`
}

func (o LandOptions) wish() (w board.Wish, err error) {
	w.Strategy = land.Strategy(strings.ToLower(o.Strategy))
	if w.Strategy.Check() != nil {
		return w, hint.Invalidf("--strategy must be merge, squash or rebase, not %.40q", o.Strategy)
	}
	w.Push, err = oneLine("remote", o.Push)
	return w, err
}

// LandTaskInput names a task to land.
type LandTaskInput struct {
	SeenTask
	LandOptions
}

// LandTask puts a task in its target's land queue, now or once it is proved.
func LandTask() Op[LandTaskInput, TaskDetail] {
	landTask := func(n *Node, ctx context.Context, in LandTaskInput) (TaskDetail, error) {
		wish, err := in.wish()
		if wish.ByPerson = true; err != nil {
			return TaskDetail{}, err
		}
		return n.changeTask(ctx, in.ID, func(tx *store.Tx, t *board.Task) error {
			return cmp.Or(n.notFromWithinTask(ctx, *t), in.check(tx.Reader, t), t.Land(wish))
		})
	}
	return define(landTask, Spec{Name: "task land", Summary: "Merge a proved task into its target, if the result passes too", Route: "POST /v1/tasks/{id}/land", Scope: access.Approve})
}
