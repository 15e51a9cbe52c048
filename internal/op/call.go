package op

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"

	"reeve/internal/agent/desk"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// MaxRequestID is the length, in bytes, of the longest idempotency key.
const MaxRequestID = 200

// Call carries the operation out for the caller that ctx names.
func (o Op[In, Out]) Call(ctx context.Context, n *Node, in In) (out Out, err error) {
	err = o.call(ctx, n, &in, &out)
	return out, err
}

// call takes pointers to an input, which it may change, and to an output.
func (o *untyped) call(ctx context.Context, n *Node, in, out any) (err error) {
	// Finding them reads the process table, which a plain run has no need of.
	if n.Within != nil && agentOf(ctx) == nil && o.traced() && (o.Scope != access.Run || o.Route != "" || n.Getenv(desk.Variable) != "") {
		caller := access.From(ctx)
		caller.Within = n.Within()
		ctx = access.With(ctx, caller)
	}
	if n.Remote != nil {
		if o.Route == "" {
			return hint.With(hint.Invalidf("reeve %s works only on the home directly", o.Name), "Unset REEVE_SERVER, on the server's own machine.")
		}
		return n.Remote(ctx, o.Spec, reflect.ValueOf(in).Elem().Interface(), out)
	}
	if err := access.From(ctx).Need(o.Scope); err != nil {
		return err
	}
	if err := n.gatherHome(ctx); err != nil {
		return err
	}
	if n.isGuest() {
		leftOut, refusal := n.confine(o.Spec, in)
		if ctx = n.Context(ctx); refusal != nil {
			return refusal
		} else if leftOut {
			defer func() { err = explainLeftOut(err) }()
		}
	}
	if ctx, err = n.holdAgent(ctx, o.Spec, in); err != nil {
		return err
	}
	if !o.Changes() {
		return o.do(n, ctx, in, out)
	}
	c := &call{operation: o.Name, input: reflect.ValueOf(in).Elem().Interface()}
	ctx = context.WithValue(ctx, callKey{}, c)
	if err = o.do(n, ctx, in, out); err == nil {
		err = n.keepHome(ctx)
	}
	if err != nil || c.audited {
		return err
	}
	// What it changed is outside the database.
	return n.write(ctx, func(*store.Tx) error { return nil })
}

// A call is an operation under way that may change something.
type call struct {
	operation string
	input     any
	made      string
	audited   bool
	// tx is the transaction that has the entry, which may yet be made again.
	tx *store.Tx
}

type callKey struct{}

// write is how an operation changes the store: masked, and in one transaction
// with its entry in the audit log.
func (n *Node) write(ctx context.Context, change func(*store.Tx) error) error {
	// Broken settings must not keep a person from saying no, or from mending them.
	settings, _ := n.userSettings()
	keys, err := n.secrets(ctx, settings)
	if err != nil {
		return err
	}
	copied, _ := ctx.Value(copiedKey{}).([]string)
	keys.masker.Learn(copied...)
	return n.Store.Masking(keys.masker).Write(ctx, func(tx *store.Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		return auditCall(ctx, tx)
	})
}

// auditCall records the call that ctx belongs to, once.
func auditCall(ctx context.Context, tx *store.Tx) error {
	c, _ := ctx.Value(callKey{}).(*call)
	if c == nil || c.audited && !tx.Repeats(c.tx) {
		return nil
	}
	given := map[string]any{}
	for _, f := range Fields(reflect.TypeOf(c.input)) {
		if value := reflect.ValueOf(c.input).FieldByIndex(f.Index); !value.IsZero() && f.Tag.Get("audit") != "-" {
			given[f.Name] = value.Interface()
		}
	}
	input, err := json.Marshal(given)
	if err != nil {
		return err
	}
	c.audited, c.tx = true, tx
	return access.Record(tx, access.Entry{Actor: access.From(ctx).Name, Operation: c.operation, Made: c.made, Input: input})
}

// unaudited leaves a call out of the audit log. It is for one that is a POST only
// because of the size of its input, and that an editor may make at each pause in typing.
func unaudited(ctx context.Context) {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		c.audited = true
	}
}

// made notes, for the audit log, the id of what a call has made.
func made(ctx context.Context, id string) {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		c.made = id
	}
}

// Once is part of the input of every operation that creates something.
type Once struct {
	RequestID string `json:"request_id,omitempty" header:"Idempotency-Key" value:"KEY" doc:"a key of yours; the same one never does this twice"`
}

// create is write for an operation that makes something, and returns its id. A
// repeat of the key, within one owner such as a session, returns the first id.
func (n *Node) create(ctx context.Context, once Once, owner string, add func(*store.Tx) (string, error)) (id string, err error) {
	if len(once.RequestID) > MaxRequestID {
		return "", hint.Invalidf("the request id is longer than %d bytes", MaxRequestID)
	}
	c := ctx.Value(callKey{}).(*call)
	input, err := json.Marshal(c.input)
	if err != nil {
		return "", err
	}
	if a := agentOf(ctx); a != nil {
		owner += " by " + a.Session
	}
	scope, fingerprint := c.operation+" "+owner, fmt.Sprintf("%x", sha256.Sum256(input))
	var tried bool
	err = n.write(ctx, func(tx *store.Tx) error {
		earlier, err := tx.Request(scope, once.RequestID)
		switch {
		case err != nil:
			return err
		case earlier.Made != "" && earlier.Fingerprint != fingerprint:
			return hint.With(hint.Conflict.Refusef("request id %q was used for another request", once.RequestID), "Give each request an id of its own.")
		case earlier.Made != "" && tried:
			// The caller holds what add made in a try that was lost, and would answer with that.
			return hint.With(hint.Unavailable.Refusef("request id %q was carried out by another process meanwhile", once.RequestID), "Repeat the request to get its answer.")
		case earlier.Made != "":
			id, c.audited = earlier.Made, true
			return nil
		}
		tried = true
		if id, err = add(tx); err == nil && once.RequestID != "" {
			_, err = tx.Claim(scope, once.RequestID, store.Request{Fingerprint: fingerprint, Made: id})
		}
		made(ctx, id)
		return err
	})
	return id, err
}

// Edited is part of the input of every operation that edits something.
type Edited struct {
	Revision int64 `json:"revision,omitempty" value:"N" doc:"the revision that you read; the edit is refused if there is a later one"`
}
