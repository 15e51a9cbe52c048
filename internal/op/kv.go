package op

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"reeve/internal/agent/desk"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/kv"
	"reeve/internal/work/workspace"
)

func valueOps() []Operation {
	return []Operation{GetValue(), SetValue(), DeleteValue(), ListValues(), ListValueChanges(), WatchValues()}
}

// addValues lets the built-in agent find the tools of shared state by a search.
func (o outfitter) addValues(_ context.Context, k *kit) error {
	if len(o.pin.Tools) == 0 || slices.Contains(o.pin.Tools, desk.Name) {
		k.Shelves = append(k.Shelves, o.desk.Shelf("shared key-value state", func(name string) bool { return strings.HasPrefix(name, "kv_") }))
	}
	return nil
}

// ValuesOf says whose keys are meant.
type ValuesOf struct {
	Workspace string `json:"workspace,omitempty" value:"ID" doc:"the workspace whose keys are meant (default: that of the folder)"`
	Dir       string `json:"dir,omitempty" cli:"dir" doc:"a folder in the workspace, if none is named"`
}

// workspaceOf returns one with a path and no id for a folder that is no workspace yet.
func (n *Node) workspaceOf(ctx context.Context, in ValuesOf) (workspace.Workspace, error) {
	switch {
	case in.Workspace != "":
		return workspace.Find(n.Store.Read(ctx), in.Workspace)
	case in.Dir == "":
		return workspace.Workspace{}, hint.With(hint.Invalid(errNoWorkspace), "Give workspace, or a folder in it as dir.")
	}
	root, err := n.rootOf(ctx, Within{Dir: in.Dir})
	if err != nil {
		return workspace.Workspace{}, err
	}
	w, err := workspace.At(n.Store.Read(ctx), root)
	w.Path = root
	return w, err
}

// ValueKey names one key.
type ValueKey struct {
	Key string `json:"key" arg:"KEY" doc:"up to 200 letters, digits and _ - . / :"`
	ValuesOf
}

// GetValue reads a key.
func GetValue() Op[ValueKey, kv.Entry] {
	get := func(n *Node, ctx context.Context, in ValueKey) (kv.Entry, error) {
		w, err := n.workspaceOf(ctx, in.ValuesOf)
		if err != nil {
			return kv.Entry{}, err
		}
		return kv.Get(n.Store.Read(ctx), w.ID, in.Key)
	}
	return define(get, Spec{Name: "kv get", Summary: "Read a key of the workspace's shared state, with its revision", Route: "GET /v1/kv/{key}", Scope: access.Read})
}

// ValueEdit names a key that is to change.
type ValueEdit struct {
	ValueKey
	IfRevision *int64 `json:"if_revision,omitempty" value:"N" doc:"refuse unless the key is at this revision; 0 if it must not exist"`
}

// SetValueInput is a key's next value.
type SetValueInput struct {
	ValueEdit
	Value json.RawMessage `json:"value" arg:"JSON" audit:"-" doc:"any JSON value, of up to 64 KiB"`
}

// SetValue writes a key, and returns its new revision.
func SetValue() Op[SetValueInput, kv.Entry] {
	set := func(n *Node, ctx context.Context, in SetValueInput) (e kv.Entry, err error) {
		err = n.changeValue(ctx, in.ValueEdit, func(tx *store.Tx, w kv.Write) (err error) {
			e, err = kv.Set(tx, w, in.Value)
			return err
		})
		return e, err
	}
	return define(set, Spec{Name: "kv set", Summary: "Set a key of the workspace's shared state to a JSON value", Route: "PUT /v1/kv/{key}", Scope: access.Run})
}

// DeleteValue removes a key.
func DeleteValue() Op[ValueEdit, kv.Change] {
	remove := func(n *Node, ctx context.Context, in ValueEdit) (c kv.Change, err error) {
		err = n.changeValue(ctx, in, func(tx *store.Tx, w kv.Write) (err error) {
			c, err = kv.Delete(tx, w)
			return err
		})
		return c, err
	}
	return define(remove, Spec{Name: "kv delete", Summary: "Delete a key of the workspace's shared state", Route: "DELETE /v1/kv/{key}", Scope: access.Run})
}

// changeValue makes the folder a workspace if need be, unless the change fails.
func (n *Node) changeValue(ctx context.Context, in ValueEdit, change func(*store.Tx, kv.Write) error) error {
	w, err := n.workspaceOf(ctx, in.ValuesOf)
	if err = cmp.Or(n.refusePlanner(ctx), err); err != nil {
		return err
	}
	return n.write(ctx, func(tx *store.Tx) error {
		w, err := workspace.Ensure(tx, w.Path, "")
		if err != nil {
			return err
		}
		return change(tx, kv.Write{Workspace: w.ID, Key: in.Key, By: access.From(ctx).Name, IfRevision: in.IfRevision})
	})
}

func (n *Node) refusePlanner(ctx context.Context) error {
	a := agentOf(ctx)
	if a == nil {
		return nil
	}
	s, err := session.Find(n.Store.Read(ctx), a.Session)
	if err == nil && s.Mode == planMode {
		return hint.With(hint.Forbidden.Refusef("in plan mode an agent only reads the shared state"), "Put the change in your plan.")
	}
	return err
}

// ValuesUnder picks keys by how they begin.
type ValuesUnder struct {
	Prefix string `json:"prefix,omitempty" arg:"[PREFIX]" doc:"only the keys that begin with this"`
	ValuesOf
}

// ValuesInput picks a page of keys.
type ValuesInput struct {
	ValuesUnder
	Values bool `json:"values,omitempty" doc:"give each key's value too"`
	Paging
}

// ListValues lists keys, by name.
func ListValues() Op[ValuesInput, Page[kv.Entry]] {
	list := func(n *Node, ctx context.Context, in ValuesInput) (Page[kv.Entry], error) {
		w, err := n.workspaceOf(ctx, in.ValuesOf)
		if err != nil {
			return Page[kv.Entry]{}, err
		}
		fetch := func(after store.Place, limit int) ([]kv.Entry, error) {
			return kv.List(n.Store.Read(ctx), w.ID, in.Prefix, after.ID, in.Values, limit)
		}
		return page(in.Paging, fetch, func(e kv.Entry) store.Place { return store.Place{ID: e.Key} })
	}
	return define(list, Spec{Name: "kv list", Summary: "List the keys of the workspace's shared state", Route: "GET /v1/kv", Scope: access.Read})
}

// ValueChanges picks the changes of some keys.
type ValueChanges struct {
	ValuesUnder
	After *int64 `json:"after,omitempty" header:"Last-Event-ID" value:"N" doc:"start after this revision (default: a list with the first change, a watch with the next)"`
}

func (n *Node) ofValues(ctx context.Context, workspace string, in ValueChanges, otherwise EventFilter) (source, error) {
	if in.After != nil {
		otherwise = EventFilter{After: *in.After}
	}
	src, err := ofStream(n.Store.Read(ctx), kv.Stream(workspace), otherwise)
	src.wants = func(e store.Event) (bool, error) {
		var c kv.Change
		err := json.Unmarshal(e.Data, &c)
		return err == nil && strings.HasPrefix(c.Key, in.Prefix), err
	}
	return src, cmp.Or(kv.CheckPrefix(in.Prefix), err)
}

// ValueChangesInput picks a page of changes.
type ValueChangesInput struct {
	ValueChanges
	Paging
}

// ListValueChanges lists who set or deleted which key. It is how a tool, which can't follow a feed, catches up.
func ListValueChanges() Op[ValueChangesInput, Page[store.Event]] {
	list := func(n *Node, ctx context.Context, in ValueChangesInput) (Page[store.Event], error) {
		w, errWorkspace := n.workspaceOf(ctx, in.ValuesOf)
		src, err := n.ofValues(ctx, w.ID, in.ValueChanges, EventFilter{})
		if err = cmp.Or(errWorkspace, err); err != nil {
			return Page[store.Event]{}, err
		}
		return src.page(n.Store.Read(ctx), in.Paging)
	}
	return define(list, Spec{Name: "kv changes", Summary: "List the changes to the workspace's shared state, in order", Route: "GET /v1/kv-changes", Scope: access.Read})
}

// WatchValues follows the changes.
func WatchValues() Op[ValueChanges, Feed] {
	watch := func(n *Node, ctx context.Context, in ValueChanges) (Feed, error) {
		w, err := n.workspaceOf(ctx, in.ValuesOf)
		if err != nil || w.ID == "" {
			return Feed{}, cmp.Or(err, hint.With(hint.NotFound.Refusef("%.200q is no workspace yet", w.Path), "Set a key there, or add it with: reeve workspace add"))
		}
		src, err := n.ofValues(ctx, w.ID, in, EventFilter{Tail: new(0)})
		return src.feed(n.Store, Live{Deltas: new(false)}), err
	}
	return define(watch, Spec{Name: "kv watch", Summary: "Follow the changes to the workspace's shared state", Route: "GET /v1/kv-changes", Scope: access.Read})
}
