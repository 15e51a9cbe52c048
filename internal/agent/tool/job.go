package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
)

const jobSchema = `{"type": "object", "required": ["id", "action"], "properties": {
	"id": {"type": "integer"}, "action": {"type": "string", "enum": ["read", "write", "stop"]},
	"input": {"type": "string"}, "wait": {"type": "number"}, "wake": {"type": "string"}}}`

const (
	maxJobs = 16
	maxWait = 10 * time.Minute
	// With no wait given, a job has answerTime to print something, and then
	// settleTime to finish its thought.
	answerTime = 2 * time.Second
	settleTime = 100 * time.Millisecond
	// writeTime is how long a job may leave its input unread.
	writeTime = 5 * time.Second
	// endOfInput is Ctrl-D.
	endOfInput = "\x04"
)

func (s *Set) prepareJob(args *arguments) (Call, error) {
	id, action := int(args.number("id", "job", "job_id")), plainName(args.optional("action"))
	input, wait := args.optional("input", "text", "stdin", "chars"), min(args.seconds("wait", "timeout"), maxWait)
	if action == "" && input != "" {
		action = "write"
	}
	wake, errWake := s.newWatch(args.optional("wake"))
	j, err := s.jobs.find(id)
	if err = cmp.Or(errWake, err); err != nil {
		return Call{}, err
	}
	call := Call{Action: rules.Action{Kind: rules.Internal}, Summary: fmt.Sprintf("%s %d", cmp.Or(action, "read"), id)}
	switch action {
	case "", "read":
		call.Run = func(ctx context.Context) Result { return j.read(ctx, wait) }
	case "write":
		// No key is read from a pipe until its line ends.
		isKey := j.isTerminal && input != "" && input[len(input)-1] < ' '
		if !isKey && !strings.HasSuffix(input, "\n") && !strings.HasSuffix(input, endOfInput) {
			input += "\n"
		}
		call.Action = rules.Action{Kind: rules.Input, Command: input}
		call.Run = func(ctx context.Context) Result { return j.write(ctx, input, wait) }
	case "stop", "kill":
		call.Run = func(context.Context) Result { return j.stop() }
	default:
		return Call{}, errors.New(`"action" must be read, write or stop`)
	}
	act := call.Run
	call.Run = func(ctx context.Context) Result {
		// The watch comes first, or it could miss what the call itself reads.
		promise := j.watchBy(wake)
		r := act(ctx)
		if !j.reported {
			r.Text += promise
		}
		return r
	}
	return call, nil
}

// A job is a command that runs while the agent does other things.
type job struct {
	id   int
	name string
	*sandbox.Process
	box        *sandbox.Sandbox
	isTerminal bool
	watch      *watch
	// reported is set once the agent knows that it has ended.
	reported bool
}

// read returns what is new, once the job has ended or wait has passed.
func (j *job) read(ctx context.Context, wait time.Duration) Result {
	if wait == 0 {
		j.pause(ctx, answerTime, j.Printed())
		wait = settleTime
	}
	j.pause(ctx, wait, nil)
	if !hasEnded(j.Process) {
		r := outputResult(j.Take())
		r.Text, r.Brief = withNotes(cmp.Or(r.Text, "[No new output]"), fmt.Sprintf("Job %d is running", j.id)), "running"
		return r
	}
	return j.end(maxOutput)
}

// end reports a job that has ended, with up to limit bytes of its output.
func (j *job) end(limit int) Result {
	exit, err := j.Wait()
	j.reported = true
	r := outputWithin(exit.Output, limit)
	r.Brief, r.IsError = ending(exit, err)
	r.Text = withBound(r.Text, j.box.Explain(exit))
	how := r.Brief
	if err != nil {
		how = err.Error()
	}
	r.Text = withNotes(r.Text, fmt.Sprintf("Job %d has ended: %s", j.id, how))
	return r
}

func (j *job) pause(ctx context.Context, limit time.Duration, until <-chan struct{}) {
	select {
	case <-until:
	case <-j.Done():
	case <-ctx.Done():
	case <-time.After(limit):
	}
}

func (j *job) write(ctx context.Context, input string, wait time.Duration) Result {
	data, isLast := strings.CutSuffix(input, endOfInput)
	if j.isTerminal {
		data, isLast = input, false
	}
	writing, cancel := context.WithTimeoutCause(ctx, writeTime, errors.New("it is not reading its input"))
	defer cancel()
	n, err := j.Write(writing, []byte(data))
	if err != nil {
		r := j.read(ctx, settleTime)
		r.Text, r.IsError = withNotes(r.Text, fmt.Sprintf("It took %d of the %d bytes: %v", n, len(data), err)), true
		return r
	}
	if isLast {
		j.CloseInput()
	}
	return j.read(ctx, wait)
}

func (j *job) stop() Result {
	j.Stop()
	j.reported = true
	r := outputResult(j.Take())
	r.Text, r.Brief = withNotes(r.Text, fmt.Sprintf("Job %d is stopped, with all that it started", j.id)), "stopped"
	return r
}

func hasEnded(p *sandbox.Process) bool {
	select {
	case <-p.Done():
		return true
	default:
		return false
	}
}

// A jobTable numbers a session's jobs, and holds maxJobs of them.
type jobTable struct {
	mu   sync.Mutex
	held map[int]*job
	last int
	// firstOwn is the first number that this table gave out, or 0.
	firstOwn int
}

func (t *jobTable) countFrom(last int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last = max(t.last, last)
}

// makeRoom forgets the oldest job that has ended, if the table is full.
func (t *jobTable) makeRoom() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.held) < maxJobs {
		return nil
	}
	ids := slices.Sorted(maps.Keys(t.held))
	for _, id := range ids {
		if hasEnded(t.held[id].Process) {
			t.held[id].Release()
			delete(t.held, id)
			return nil
		}
	}
	return fmt.Errorf("no more than %d jobs can run at once; stop one of %v", maxJobs, ids)
}

func (t *jobTable) add(j *job) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.last++; t.firstOwn == 0 {
		t.firstOwn, t.held = t.last, map[int]*job{}
	}
	j.id, t.held[t.last] = t.last, j
}

func (t *jobTable) find(id int) (*job, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch p := t.held[id]; {
	case p != nil:
		return p, nil
	case t.last == 0:
		return nil, errors.New("there are no jobs; start one with bash, setting background")
	case id < 1 || id > t.last:
		return nil, fmt.Errorf(`there is no job %d; the latest "id" is %d`, id, t.last)
	case t.firstOwn == 0 || id < t.firstOwn:
		return nil, fmt.Errorf("job %d ended with the earlier run of Reeve that started it; start it again if you need it", id)
	}
	return nil, fmt.Errorf("job %d has ended, and its output is gone", id)
}
