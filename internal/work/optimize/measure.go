package optimize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"reeve/internal/platform/text"
	"reeve/internal/work/checkout"
	"reeve/internal/work/study"
	"reeve/internal/work/verify"
)

// contest measures some files and their rival by turns, and gives the round its verdict.
func (w *work) contest(ctx context.Context, t study.Trial, r *Round, own, rival string, trials int, minGain float64) error {
	own, errOwn := w.objects.TreeOf(ctx, own)
	rival, err := w.objects.TreeOf(ctx, rival)
	p := w.o.Plan
	for err = cmp.Or(errOwn, err); err == nil; {
		taken := len(r.Samples) + len(r.Rivals)
		if taken == 2*p.Samples || r.N != Confirmation && p.Metric.hopeless(r.Samples, r.Rivals) {
			r.Comparison = new(p.Metric.Compare(r.Samples, r.Rivals, trials))
			if r.Verdict = r.Comparison.Verdict(minGain); r.Verdict != Kept && r.Comparison.Verdict(0) == Kept {
				r.Reason = "less than --min-gain"
			}
			return nil
		}
		// In the order ABBA, neither gains from a drift or from going first.
		if taken%4 == 0 || taken%4 == 3 {
			err = w.sample(ctx, t, r, own, false)
		} else if err = w.sample(ctx, t, r, rival, true); err != nil {
			// That is no fault of the trial's, which can go on once the cause is mended.
			if f, failed := errors.AsType[fault](err); failed {
				err = fmt.Errorf("the files that %s is held against can no longer be measured: %s", r.Name(), f.reason)
			}
		}
	}
	return err
}

// sample takes and records one measurement of a tree.
func (w *work) sample(ctx context.Context, t study.Trial, r *Round, tree string, isRival bool) error {
	var reading Reading
	var err error
	if len(w.o.Plan.Tasks) > 0 {
		reading, err = w.rehearse(ctx, t, r, tree, !isRival && r.N != Baseline)
	} else {
		err = w.Examine(ctx, t, nil, func(e verify.Examiner) (err error) {
			reading, err = w.measure(ctx, e, tree)
			return err
		})
	}
	if err != nil {
		return err
	}
	if r.rehearsals = nil; isRival {
		r.Rivals = append(r.Rivals, reading.Value)
	} else {
		r.Samples = append(r.Samples, reading.Value)
	}
	return w.Record(ctx, Sampled{r.N, isRival, reading})
}

// run runs commands on a clean copy of a tree, and returns a fault unless all pass.
func run(ctx context.Context, e verify.Examiner, purpose, tree string, commands ...string) ([]verify.Evidence, error) {
	if err := e.Files.Stock(ctx); err != nil {
		return nil, err
	}
	e.Run.Checks = commands
	all, err := e.Check(ctx, purpose, tree)
	i := slices.IndexFunc(all, func(seen verify.Evidence) bool { return !seen.Passed })
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, verify.ErrSetup):
		return nil, fault{reason: err.Error()}
	case err == nil && i >= 0:
		return nil, fault{fmt.Sprintf("`%s` %s", text.Shorten(text.Line(all[i].Command), 100), all[i].Status()), all[i].Excerpt}
	}
	return all, err
}

func (w *work) check(ctx context.Context, e verify.Examiner, tree string) error {
	_, err := run(ctx, e, "the checks", tree, w.o.Plan.Checks...)
	return err
}

// rig is where the copies come from that the metric runs on. It is one for all rounds, so all start from the same build cache.
func (w *work) rig() *checkout.Checkout {
	id := w.o.Rounds[Baseline].Session
	return checkout.Open(w.Data, id, w.trial(id, "", w.o.Plan.Base).Plan)
}

// warmUp fills that cache. A metric that is timed whole gets none, or only changed files would pay for their build.
func (w *work) warmUp(ctx context.Context, e verify.Examiner, tree string) (err error) {
	if m := w.o.Plan.Metric; !m.Clock {
		_, err = run(ctx, e, verify.WarmUp, tree, m.Command)
	}
	return err
}

// measure runs the metric once, and returns its reading in the unit of the first.
func (w *work) measure(ctx context.Context, e verify.Examiner, tree string) (Reading, error) {
	m := w.o.Plan.Metric
	e.Files = w.rig()
	all, err := run(ctx, e, "the metric", tree, m.Command)
	if err != nil {
		return Reading{}, err
	} else if m.Clock {
		return Reading{float64(all[0].DurationMS), "ms"}, nil
	}
	var output []byte
	if all[0].OutputBlob != "" {
		if output, err = w.Store.Read(ctx).Blob(all[0].OutputBlob); err != nil {
			return Reading{}, err
		}
	}
	reading, err := m.Read(string(output))
	if err == nil && (w.hasUnit || len(w.o.Rounds[Baseline].Samples) > 0) {
		reading, err = reading.In(w.o.Unit)
	}
	if err != nil {
		return reading, fault{err.Error(), text.Tail(text.Clean(string(output)), 2000)}
	}
	w.o.Unit, w.hasUnit = reading.Unit, true
	return reading, nil
}
