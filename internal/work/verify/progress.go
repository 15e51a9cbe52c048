package verify

import (
	"slices"

	"reeve/internal/agent/external"
	"reeve/internal/agent/session"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
)

// Progress is where a session's latest run stands. It is derived from the
// ledger alone, so a run that is resumed stands where it was.
type Progress struct {
	// Started is zero if the session has had no run.
	Started RunStarted
	// Ended is nil while the run goes on, and if Reeve died in it.
	Ended *RunEnded

	seq int64
	// receipts and clock are what the run has used of its caps.
	receipts []model.Receipt
	clock    stopwatch
	// paused is set from the end of one run until the files are next looked at.
	paused bool
	// ready is set once the checkout has been announced.
	ready bool
	// begun is set once the session has had a turn.
	begun bool
	// restored is what the run has put back of protected paths.
	restored []Restored
	// undone is set once the sandbox has undone a write in the run.
	undone bool
	// baseline is the round from before the work, open the round under way, and
	// judged the latest attempt's.
	baseline, open, judged *round
	// attempts counts those that were judged; tried is set if a turn has come since.
	attempts int
	tried    bool
	// left is the tree as Reeve last left it, and work what the agent had
	// changed by then.
	left string
	work Work
	// edited holds the paths that the agent's file tools have written.
	edited map[string]bool
	// unheard is set from a prompt until a turn begins.
	unheard bool
	// cancel is the seq of a request to stop that has yet to be obeyed.
	cancel int64
	// claimed is set while the agent's "done" stands.
	claimed bool
	answer  string
	// tries lists the run's attempts that were turned down.
	tries []Try
	// mistrials counts the judges that gave no ruling, and misshapen the latest answers
	// that missed their schema.
	mistrials, misshapen int
}

// A round is the checks of one tree.
type round struct {
	seq int64
	ChecksStarted
	evidence   []Evidence
	objection  *Objection
	judgements []Judgement
}

func (r *round) failures() []Evidence {
	return slices.DeleteFunc(slices.Clone(r.evidence), func(e Evidence) bool { return e.Passed })
}

func (r *round) find(command string) *Evidence {
	if i := slices.IndexFunc(r.evidence, func(e Evidence) bool { return e.Command == command }); i >= 0 {
		return &r.evidence[i]
	}
	return nil
}

// CatchUp reads the events that p has not seen.
func (p *Progress) CatchUp(r store.Reader, sessionID string) (err error) {
	p.seq, err = r.Replay(sessionID, p.seq, store.Each(
		p.clock.handler(),
		store.On(func(c session.ModelCalled) { p.receipts = append(p.receipts, c.Receipt) }),
		store.On(func(m session.MessageQueued) {
			// What a person sends meanwhile waits for this run's verdict.
			if !m.Source.Prompts() {
				p.claimed, p.answer = false, ""
			}
		}),
		store.On(func(m session.UserMessage) {
			if m.Source != session.FromRewind {
				p.claimed, p.answer = false, ""
			}
		}),
		store.On(p.onRewound),
		store.On(func(t session.TurnEnded) {
			p.claimed, p.answer, p.tried = t.Outcome == session.Completed, t.Answer, true
		}),
		store.On(func(session.TurnStarted) { p.unheard, p.begun = false, true }),
		store.Try(func(e store.Event, _ session.CancelRequested) error {
			p.cancel = e.Seq
			return nil
		}),
		store.On(func(session.ResumeRequested) { p.cancel = 0 }),
		store.On(p.onToolStarted),
		store.On(func(t session.ToolFinished) { p.undone = p.undone || sandbox.TellsOfUndoing(t.Output) }),
		store.On(func(g external.Governed) { p.undone = p.undone || len(g.Undone) > 0 }),
		store.On(p.onRunStarted),
		store.On(func(e RunEnded) {
			if p.cancel = 0; e.Run > 0 {
				p.Ended, p.work, p.paused = &e, e.Work, true
			}
		}),
		store.On(func(f FilesFound) { p.left, p.paused = f.Tree, false }),
		store.On(func(CheckoutReady) { p.ready = true }),
		store.Try(func(e store.Event, c ChecksStarted) error {
			p.open, p.work = &round{seq: e.Seq, ChecksStarted: c}, c.Work
			return nil
		}),
		store.On(func(c CheckFinished) { p.open.evidence = append(p.open.evidence, c.Evidence) }),
		store.On(func(c CheckRepeated) { excuse(p.open.evidence, c.Evidence) }),
		store.On(func(r Restored) {
			p.restored = append(slices.DeleteFunc(p.restored, func(o Restored) bool { return o.Tree == r.Tree }), r)
		}),
		store.On(p.onChecksEnded),
		store.On(p.onJudged),
		store.On(p.onAdvised),
		store.On(func(OutputRefused) { p.misshapen++ }),
	))
	return err
}

// Resumable reports whether the run was stopped short of a result of its own.
func (p *Progress) Resumable() bool {
	return p.Started.Run > 0 && (p.Ended == nil || p.Ended.Resumable())
}

// Resumable reports whether the run only paused: for a person or by one, for a
// quota, or for a server that was stopped.
func (e RunEnded) Resumable() bool {
	return e.Outcome == session.NeedsPerson || e.Outcome == session.Aborted || e.Outcome == session.Interrupted || !e.ResumeAt.IsZero()
}

// Interrupted reports whether the run was cut short, though nobody asked for that.
func (p *Progress) Interrupted() bool {
	return p.Started.Run > 0 && (p.Ended == nil || p.Ended.Outcome == session.Interrupted)
}

// Obeyed returns the seq up to which no request to stop is left unanswered.
func (p *Progress) Obeyed() int64 {
	if p.cancel > 0 {
		return p.cancel - 1
	}
	return p.seq
}

// Attempts counts those of the run that have been judged.
func (p *Progress) Attempts() int { return p.attempts }

// Answered reports whether the agent has finished with all that it was told.
func (p *Progress) Answered() bool { return p.claimed }

// Succeeded reports whether the run ended with nothing left to do.
func (p *Progress) Succeeded() bool {
	return p.Ended != nil && (p.Ended.Outcome == session.Verified || p.Ended.Outcome == session.Completed)
}

// judges reports whether the run's attempts are judged. A task's are even with
// no checks, since a merge may have left conflicts in its files.
func (p *Progress) judges() bool {
	return p.Started.Proves() || p.Started.Task != "" && !p.Started.Reading
}

// turnedDown reports whether the latest attempt was judged, and failed.
func (p *Progress) turnedDown() bool {
	return p.judged != nil && (p.judged.objection != nil || len(p.judged.rejections()) > 0 || len(p.judged.failures()) > 0 && !p.Started.WantRed)
}

// attemptToJudge numbers the next round. Judging the same work again, as after
// a crash, uses up no attempt.
func (p *Progress) attemptToJudge() int {
	if p.tried || p.attempts == 0 {
		return p.attempts + 1
	}
	return p.attempts
}

func (p *Progress) onToolStarted(t session.ToolStarted) {
	if p.edited == nil {
		p.edited = map[string]bool{}
	}
	for _, path := range t.Edited() {
		p.edited[path] = true
	}
}

func (p *Progress) onRunStarted(s RunStarted) {
	if s.Run != p.Started.Run {
		p.receipts, p.clock.worked, p.attempts, p.restored, p.undone = nil, 0, 0, nil, false
		p.tries = nil
		// Work that is still unproved goes on being compared with its own start.
		if s.Task == "" && p.Succeeded() && (s.Prompted || !p.claimed) {
			p.baseline, p.judged = nil, nil
		}
		// A task's run has a purpose of its own, and its prompt says what went before.
		if s.Task != "" || s.Claimed {
			p.judged = nil
		}
	}
	if s.Prompted {
		p.claimed, p.answer, p.unheard = false, "", true
	}
	p.claimed = p.claimed || s.Claimed && p.attempts == 0
	if s.Prompted || !s.Served {
		p.cancel = 0
	}
	// Other checks may well accept what the last ones turned down.
	if p.judged != nil && (!slices.Equal(s.Checks, p.judged.Checks) || !slices.Equal(s.Criteria, p.Started.Criteria) || !slices.Equal(s.MayChange, p.Started.MayChange)) {
		p.judged = nil
	}
	if s.Run != p.Started.Run || s.Agent != p.Started.Agent {
		p.misshapen = 0
	}
	p.Started, p.Ended = s, nil
}

func (p *Progress) onChecksEnded(c ChecksEnded) {
	r := p.open
	p.open, p.left, p.paused = nil, c.LeftTree, false
	r.objection = c.Objection
	switch {
	case !c.Complete:
	case r.Attempt == 0:
		p.baseline, p.judged = r, nil
	default:
		p.judged, p.attempts, p.tried, p.misshapen = r, r.Attempt, false, 0
		if p.turnedDown() || len(p.Started.Criteria) == 0 {
			p.noteTry()
		}
	}
}
