// Package studies is the pages of evaluations and optimisations. Every plot has a table that says the same.
package studies

import (
	"fmt"

	"reeve/internal/op"
	"reeve/internal/surface/web/ui"
	"reeve/internal/work/study"
)

// events are those of a study's own stream.
const events = "study eval optimize"

// Routes returns the pages'.
func Routes() []ui.Route {
	return []ui.Route{{Path: "/studies", Show: showAll}, {Path: "/studies/{id}", Show: showOne}}
}

func showAll(r *ui.Request) ui.Page {
	optimisations := ui.Read(r, op.ListOptimizations(), op.Paging{Limit: 20, Cursor: r.Query("optimizations")})
	evaluations := ui.Read(r, op.ListEvals(), op.Paging{Limit: 20, Cursor: r.Query("evals")})
	return ui.Page{Title: "Studies", Section: "/usage", Body: all(optimisations, evaluations), Watch: ui.Watch{On: "study.requested study.began study.ended eval.scored optimize.decided"}}
}

func showOne(r *ui.Request) ui.Page {
	in := op.StudyID{ID: r.PathValue("id")}
	if study.KindOf(in.ID) == study.Optimisation {
		o := ui.Read(r, op.Optimizations().Show, in)
		return ui.Page{Title: o.Title, Section: "/usage", Body: optimisation(o), Watch: ui.Watch{On: events, Of: []string{o.ID}}}
	}
	e := ui.Read(r, op.Evals().Show, in)
	return ui.Page{Title: e.Title, Section: "/usage", Body: evaluation(e), Watch: ui.Watch{On: events, Of: []string{e.ID}}}
}

// percent is a place in a drawing that stretches with the window.
func percent(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }
