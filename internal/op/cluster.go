package op

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/worker"
)

const (
	// MaxNodeLabels is how many labels a node has, or a run needs, at most.
	MaxNodeLabels = 32
	maxNodeLabel  = 63
	maxCapacity   = 10_000
	// maxNodes is how many are listed.
	maxNodes = 1000
)

func clusterOps() []Operation { return []Operation{ListNodes(), DrainNode()} }

// A Role is what one process of a cluster is for.
type Role struct {
	// Serves is set if it answers requests, and NoTurns if it leaves all sessions and tasks to others.
	Serves  bool `json:"serves"`
	NoTurns bool `json:"no_turns,omitempty"`
	// Capacity, unless 0, is how many turns and tasks it works on at once, in place of what the settings say.
	Capacity int      `json:"capacity,omitempty"`
	Labels   []string `json:"labels,omitempty"`
	Version  string   `json:"version"`
}

// Does says in a word or two what the node is for.
func (r Role) Does() string {
	switch {
	case r.NoTurns:
		return "serves"
	case r.Serves:
		return "serves, works"
	}
	return "works"
}

// Check refuses a role that makes no sense.
func (r Role) Check() error {
	switch {
	case r.Capacity < 0 || r.Capacity > maxCapacity:
		return hint.Invalidf("--capacity must be from 1 to %d", maxCapacity)
	case len(r.Labels) > MaxNodeLabels:
		return hint.Invalidf("a node has at most %d labels", MaxNodeLabels)
	case r.NoTurns && (r.Capacity > 0 || len(r.Labels) > 0):
		return hint.With(hint.Invalidf("--capacity and --label mean nothing with --no-turns"), "Give them to `reeve worker`.")
	}
	return checkNodeLabels(r.Labels)
}

func checkNodeLabels(labels []string) error {
	for _, label := range labels {
		if label == "" || len(label) > maxNodeLabel || strings.ContainsFunc(label, func(r rune) bool { return r <= ' ' || r > '~' || r == ',' }) {
			return hint.With(hint.Invalidf("%.70q can't be a worker's label", label), "Give one word of at most %d characters, such as gpu, and repeat the flag for more.", maxNodeLabel)
		}
	}
	return nil
}

// lacks returns a label that work needs and the node has not, or "".
func (r Role) lacks(needs []string) string {
	for _, label := range needs {
		if !slices.ContainsFunc(r.Labels, func(own string) bool { return strings.EqualFold(own, label) }) {
			return label
		}
	}
	return ""
}

// A NodeStatus is what a node says of itself at each renewal.
type NodeStatus struct {
	Role
	Running  int  `json:"running" doc:"turns"`
	Waiting  int  `json:"waiting" doc:"turns that stand in line for a place"`
	Draining bool `json:"draining,omitempty"`
}

// A NodeInfo is a server or a worker.
type NodeInfo struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	State   string    `json:"state" doc:"ready, draining or gone"`
	Started time.Time `json:"started"`
	Seen    time.Time `json:"seen" doc:"by the database's clock"`
	NodeStatus
}

// A Queue is one kind of work that is due, in all tenants but the suspended.
type Queue struct {
	Name string `json:"name" doc:"sessions, tasks or landings"`
	Due  int    `json:"due" doc:"how many are at work or wait for a worker"`
}

// A Cluster is the nodes and their work.
type Cluster struct {
	Shared bool       `json:"shared" doc:"whether the database is PostgreSQL; if not, only the process that answers is listed"`
	Nodes  []NodeInfo `json:"nodes"`
	Queues []Queue    `json:"queues"`
}

// ListNodes lists the servers and workers that use the database.
func ListNodes() Op[struct{}, Cluster] {
	return define((*Node).listNodes, Spec{Name: "node list", Summary: "List the servers and workers, and the work that is due", Route: "GET /v1/nodes", Scope: access.Admin})
}

func (n *Node) listNodes(ctx context.Context, _ struct{}) (Cluster, error) {
	nodes, errNodes := n.enlisted(ctx)
	for i, node := range nodes {
		if node.State == "ready" && n.toldToDrain(ctx, node.ID) {
			nodes[i].State = "draining"
		}
	}
	queues, err := n.queues(ctx)
	return Cluster{n.Store.Shared(), nodes, queues}, errors.Join(errNodes, err)
}

func (n *Node) enlisted(ctx context.Context) ([]NodeInfo, error) {
	found, err := n.Store.Nodes(ctx, maxNodes)
	nodes := []NodeInfo{}
	if !n.Store.Shared() && n.pool.Load() != nil {
		nodes = append(nodes, NodeInfo{ID: "this", Name: "this server", State: "ready", Seen: time.Now(), NodeStatus: n.status()})
	}
	for _, f := range found {
		info := NodeInfo{ID: f.ID, Name: f.Name, State: "ready", Started: f.Started, Seen: f.Renewed}
		if err = cmp.Or(err, json.Unmarshal(f.Status, &info.NodeStatus)); !f.Alive {
			info.State, info.Running, info.Waiting = "gone", 0, 0
		} else if info.Draining {
			info.State = "draining"
		}
		nodes = append(nodes, info)
	}
	return nodes, err
}

func (n *Node) queues(ctx context.Context) ([]Queue, error) {
	guests, err := n.allGuests(ctx)
	due := []Queue{{Name: "sessions"}, {Name: "tasks"}, {Name: "landings"}}
	for _, each := range append(slices.DeleteFunc(guests, (*Node).Suspended), n) {
		r := each.Store.Read(ctx)
		sessions, errSessions := session.CountDue(r, time.Now())
		tasks, landings, errTasks := board.CountDue(r, time.Now())
		for i, count := range []int{sessions, tasks, landings} {
			due[i].Due += count
		}
		err = cmp.Or(err, errSessions, errTasks)
	}
	return due, err
}

// unstaffed says why a task waits, if no node at work has all the labels that it needs.
func (n *Node) unstaffed(ctx context.Context, t board.Task) (reason, advice string) {
	o, _ := optionsOf(t) // A run says what is wrong with them.
	if len(o.Needs) == 0 {
		return "", ""
	}
	nodes, err := n.enlisted(ctx)
	// With none listed, there may be one on SQLite that this process can't see.
	if err != nil || len(nodes) == 0 && !n.Store.Shared() ||
		slices.ContainsFunc(nodes, func(node NodeInfo) bool { return node.State == "ready" && node.lacks(o.Needs) == "" }) {
		return "", ""
	}
	return "waits for a worker labelled " + strings.Join(o.Needs, " and "), "Start one with: reeve worker --label " + strings.Join(o.Needs, " --label ")
}

func (n *Node) status() NodeStatus {
	s := NodeStatus{Role: n.Role}
	if pool := n.pool.Load(); pool != nil {
		s.Running, s.Waiting = pool.Turns()
		s.Draining = pool.Draining()
	}
	return s
}

// NodeID names a node.
type NodeID struct {
	ID string `json:"id" arg:"ID" doc:"the node's id"`
}

const drainScope = "drain"

// DrainNode has a node do what it does at SIGTERM, for one that can't be sent a signal from here.
func DrainNode() Op[NodeID, NodeInfo] {
	drain := func(n *Node, ctx context.Context, in NodeID) (NodeInfo, error) {
		c, err := n.listNodes(ctx, struct{}{})
		i := slices.IndexFunc(c.Nodes, func(node NodeInfo) bool { return node.ID == in.ID && node.State != "gone" })
		if err != nil || i < 0 || !c.Shared {
			return NodeInfo{}, cmp.Or(err, hint.With(hint.NotFound.Refusef("no node %.40q is at work", in.ID), "See: reeve node list"))
		}
		c.Nodes[i].State = "draining"
		return c.Nodes[i], n.Store.ForTenant(store.Directory).Write(ctx, func(tx *store.Tx) error {
			_, err := tx.Claim(drainScope, in.ID, store.Request{Made: in.ID})
			return err
		})
	}
	return define(drain, Spec{Name: "node drain", Summary: "Have a node take no more work, finish what it has, and stop", Route: "POST /v1/nodes/{id}/drain", Scope: access.Admin})
}

// Enlist has this process listed among the nodes, and calls drain if it is told to. It returns when ctx ends.
func (n *Node) Enlist(ctx context.Context, drain func()) {
	n.Store.Describe(func() any { return n.status() })
	for tick := time.Tick(time.Second); n.Store.Shared(); {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if n.toldToDrain(ctx, n.Store.NodeID()) {
			drain()
		}
	}
}

// toldToDrain holds at once, where the node's own status says so only at its next renewal.
func (n *Node) toldToDrain(ctx context.Context, id string) bool {
	told, _ := n.Store.ForTenant(store.Directory).Read(ctx).Request(drainScope, id) // It is asked again.
	return told.Made != ""
}

// joinCluster fits a pool to the node's role, and returns what is to run beside it.
func (n *Node) joinCluster(pool *worker.Pool) (beside func(context.Context)) {
	offer, run := pool.Offer, pool.Run
	pool.Offer = func(ctx context.Context, start worker.Start) error {
		if n.Role.NoTurns {
			return nil
		}
		taken, err := n.Store.HeldElsewhere(ctx)
		return cmp.Or(err, n.gatherHome(ctx), offer(ctx, func(id string, anew bool) bool { return !taken[id] && !taken["task "+id] && start(id, anew) }))
	}
	pool.Run = func(ctx context.Context, id string, shift *worker.Shift) (bool, error) {
		if n.Role.NoTurns {
			return false, nil
		}
		return run(ctx, id, shift)
	}
	return func(ctx context.Context) {
		if n.Store.Shared() {
			var both sync.WaitGroup
			both.Go(func() { n.share(ctx) })
			both.Go(func() { n.followCluster(ctx, pool) })
			both.Wait()
		}
	}
}

// followCluster has every worker look when there may be new work, where a job would wake only one. On a server it also
// keeps the answers that workers are being given.
func (n *Node) followCluster(ctx context.Context, pool *worker.Pool) {
	for ctx.Err() == nil {
		head, err := n.Store.Read(ctx).Head(store.AllStreams)
		if err == nil {
			err = n.Store.Follow(ctx, store.AllStreams, head, n.Role.Serves, func(e store.Event) error {
				switch e.Type {
				case session.MessageQueued{}.EventType(), session.ResumeRequested{}.EventType(), ask.Settled{}.EventType(), board.Changed{}.EventType():
					pool.Nudge()
				}
				n.drafts.Overhear(e)
				return nil
			})
		}
		if ctx.Err() == nil {
			n.Log.Error("the feed can't be followed, and will be tried again", "error", err)
			time.Sleep(time.Second)
		}
	}
}

// notHere passes work over, as if another had it, on a node that lacks a label that it needs.
func (n *Node) notHere(needs []string) error {
	if label := n.Role.lacks(needs); label != "" && n.pool.Load() != nil {
		return &store.HeldError{Holder: fmt.Sprintf("no worker, as this one lacks the label %q", label)}
	}
	return nil
}
