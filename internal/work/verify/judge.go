package verify

import (
	"cmp"
	"context"
	_ "embed" // for the prompts
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

//go:embed prompts/judge.md
var judgeInstructions string

const rulingsSchema = `{"type":"object","required":["rulings"],"properties":{"rulings":{"type":"array","items":{"type":"object",` +
	`"required":["criterion","accepted","reason"],"properties":{"criterion":{"type":"integer"},"accepted":{"type":"boolean"},"reason":{"type":"string"},` +
	`"citations":{"type":"array","maxItems":10,"items":{"type":"object","required":["source","quote"],` +
	`"properties":{"source":{"type":"string"},"quote":{"type":"string"}}}}}}}}}`

// maxReason bounds, in bytes, what is kept of a reason or a quote.
const maxReason = 1000

// A Judgement is what models have made of a criterion. It is their opinion, and no command's evidence.
type Judgement struct {
	Criterion string `json:"criterion"`
	// Passed is set if every judge accepted it.
	Passed  bool     `json:"passed"`
	Tree    string   `json:"tree"`
	Rulings []Ruling `json:"rulings"`
	// Stale is set if the files have changed since.
	Stale bool `json:"stale,omitempty"`
}

// A Ruling is one judge's.
type Ruling struct {
	Model    string `json:"model"`
	Session  string `json:"session"`
	Accepted bool   `json:"accepted"`
	// Void is set if the judge failed or answered badly, which Reason then tells of.
	Void      bool       `json:"void,omitempty"`
	Reason    string     `json:"reason"`
	Citations []Citation `json:"citations,omitempty"`
}

// Judged follows a round in which every check passed.
type Judged struct {
	Attempt    int         `json:"attempt"`
	Judgements []Judgement `json:"judgements"`
}

func (Judged) EventType() string { return "criteria.judged" }

func (r Ruling) rejects() bool { return !r.Accepted && !r.Void }

func (j Judgement) rejected() bool { return slices.ContainsFunc(j.Rulings, Ruling.rejects) }

// Status says in a few words what became of the criterion, and that a model said so.
func (j Judgement) Status() string {
	switch {
	case j.Passed && len(j.Rulings) > 1:
		return fmt.Sprintf("judged to hold by %d models", len(j.Rulings))
	case j.Passed:
		return "judged to hold by a model"
	case j.rejected():
		return "rejected by a model"
	}
	return "not decided by its judge"
}

// Telling returns the ruling that explains the judgement.
func (j Judgement) Telling() Ruling {
	i := slices.IndexFunc(j.Rulings, Ruling.rejects)
	if i < 0 {
		i = slices.IndexFunc(j.Rulings, func(r Ruling) bool { return r.Void })
	}
	return j.Rulings[max(i, 0)]
}

// Complaint tells an agent why the criterion was rejected. It is empty if it was not.
func (j Judgement) Complaint() string {
	if !j.rejected() {
		return ""
	}
	return fmt.Sprintf("\nCriterion: %s\n%s\n", j.Criterion, session.Relayed("A judge has rejected it", j.Telling().Reason))
}

func (r *round) rejections() []Judgement {
	return slices.DeleteFunc(slices.Clone(r.judgements), func(j Judgement) bool { return !j.rejected() })
}

// hear has the criteria judged, if the commands have found nothing wrong. One judge's
// rejection is enough, so those after it are not paid for.
func (p *prover) hear(ctx context.Context) error {
	if len(p.Started.Criteria) == 0 || p.turnedDown() || p.judged.ChangedFiles == 0 && !p.Started.AllowEmpty {
		return nil
	}
	d, err := p.dossier(ctx)
	if err != nil {
		return err
	}
	judged := Judged{Attempt: p.judged.Attempt}
	for _, criterion := range p.Started.Criteria {
		judged.Judgements = append(judged.Judgements, Judgement{Criterion: criterion, Tree: p.judged.Tree})
	}
	var stop error
	for seat, model := range p.Started.Judges {
		c := Consultation{Role: "judge", Instructions: judgeInstructions, Model: model, Question: d.String(), Schema: rulingsSchema, Vet: d.vet}
		ended, err := p.consult(ctx, &c, seat, p.judged.Tree, d.request, d.criteria, p.mistrials)
		if err != nil {
			return err
		}
		rulings, err := d.rulings(ctx, ended.Output)
		if err != nil || ended.Outcome != session.Completed {
			void := Ruling{Void: true, Reason: cmp.Or(ended.Reason, "its answer no longer fits the files")}
			rulings, stop = slices.Repeat([]Ruling{void}, len(d.criteria)), mistrial(ended.Outcome, void.Reason)
		}
		for i, r := range rulings {
			j := &judged.Judgements[i]
			r.Model, r.Session = model, c.Session
			j.Rulings, j.Passed = append(j.Rulings, r), r.Accepted && seat == len(p.Started.Judges)-1
		}
		if slices.ContainsFunc(rulings, func(r Ruling) bool { return !r.Accepted }) {
			break
		}
	}
	return cmp.Or(p.record(ctx, judged), stop)
}

// mistrial ends a run whose judge has not ruled. That is nothing that the agent could mend.
func mistrial(outcome session.Outcome, reason string) error {
	if outcome != session.Limit {
		outcome = session.Unverified
	}
	halt := &session.Halt{Outcome: outcome, Reason: "the judge gave no ruling: " + reason}
	return hint.With(halt, "The work is kept, and is judged anew when you go on. --judge-model picks another judge.")
}

func (p *Progress) onJudged(j Judged) {
	if p.judged != nil {
		p.judged.judgements = j.Judgements
	}
	if slices.ContainsFunc(j.Judgements, func(j Judgement) bool { return j.Telling().Void }) {
		p.mistrials++
	}
	p.noteTry()
}

func (d dossier) vet(ctx context.Context, answer json.RawMessage) error {
	_, err := d.rulings(ctx, answer)
	return err
}

// rulings reads a judge's answer, and keeps only the citations that are true.
func (d dossier) rulings(ctx context.Context, answer json.RawMessage) ([]Ruling, error) {
	var said struct {
		Rulings []struct {
			Criterion int `json:"criterion"`
			Ruling
		} `json:"rulings"`
	}
	if err := json.Unmarshal(answer, &said); err != nil {
		return nil, err
	}
	if len(said.Rulings) != len(d.criteria) {
		return nil, fmt.Errorf("it has %s, for %d criteria", text.Count(len(said.Rulings), "ruling"), len(d.criteria))
	}
	rulings := make([]Ruling, len(d.criteria))
	for _, r := range said.Rulings {
		reason := text.Shorten(strings.TrimSpace(text.Clean(r.Reason)), maxReason)
		cited := d.confirm(ctx, r.Citations)
		switch n := r.Criterion; {
		case n < 1 || n > len(rulings) || rulings[n-1].Reason != "":
			return nil, fmt.Errorf("it must rule once on each criterion, from 1 to %d", len(rulings))
		case reason == "":
			return nil, fmt.Errorf("ruling %d gives no reason", n)
		case r.Accepted && len(cited) == 0:
			return nil, fmt.Errorf("ruling %d accepts, but quotes nothing that is in the file, the diff or the checks that it names", n)
		}
		rulings[r.Criterion-1] = Ruling{Accepted: r.Accepted, Reason: reason, Citations: cited}
	}
	return rulings, nil
}

// Grounds says how much of a result is checked by command, and how much judged by a
// model. It is empty if nothing was judged.
func (e RunEnded) Grounds() string {
	if len(e.Judgements) == 0 {
		return ""
	}
	return fmt.Sprintf("%d checked by command, %d judged by a model", len(e.Checks), len(e.Judgements))
}
