package forge

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"reeve/internal/platform/text"
)

type hubRun struct {
	ID         int64  `json:"id"`
	Name       string `json:"name"`
	URL        string `json:"html_url"`
	Status     string `json:"status"`
	Conclusion string `json:"conclusion"`
	Output     struct {
		Title   string `json:"title"`
		Summary string `json:"summary"`
		Text    string `json:"text"`
	} `json:"output"`
	App struct {
		Slug string `json:"slug"`
	} `json:"app"`
	Suite struct {
		ID int64 `json:"id"`
	} `json:"check_suite"`
}

// A hubWorkflowRun is one run of a workflow of Actions. Its jobs are the check runs of its suite.
type hubWorkflowRun struct {
	ID         int64  `json:"id"`
	Suite      int64  `json:"check_suite_id"`
	Workflow   int64  `json:"workflow_id"`
	Event      string `json:"event"`
	Branch     string `json:"head_branch"`
	Status     string `json:"status"`
	Conclusion string `json:"conclusion"`
}

func (r hubRun) check() Check {
	c := Check{ID: "run-" + number(r.ID), Name: r.Name, Description: r.Output.Title, URL: r.URL, Result: Failed}
	// A job of Actions has the id of its check run.
	if r.App.Slug == "github-actions" {
		c.ID = "job-" + number(r.ID)
	}
	switch {
	case r.Status != "completed":
		c.Result = Pending
	case r.Conclusion == "success" || r.Conclusion == "neutral" || r.Conclusion == "skipped":
		c.Result = Passed
	}
	return c
}

type hubStatus struct {
	ID          int64  `json:"id"`
	Context     string `json:"context"`
	Description string `json:"description"`
	URL         string `json:"target_url"`
	State       string `json:"state"`
}

func (s hubStatus) check() Check {
	c := Check{ID: "status-" + number(s.ID), Name: s.Context, Description: s.Description, URL: s.URL, Result: Failed}
	switch s.State {
	case "pending":
		c.Result = Pending
	case "success", "skipped":
		c.Result = Passed
	}
	return c
}

func (g github) Checks(ctx context.Context, commit string) (checks []Check, err error) {
	if err := checkCommit(commit); err != nil {
		return nil, err
	}
	runs, err := g.checkRuns(ctx, commit)
	if err != nil {
		return nil, err
	}
	for _, r := range runs {
		checks = append(checks, r.check())
	}
	type combined struct {
		Statuses []hubStatus `json:"statuses"`
	}
	err = listIn(ctx, g.api, g.repo("/commits/"+commit+"/status"), nil, func(c combined) []hubStatus { return c.Statuses }, func(s hubStatus) bool {
		checks = append(checks, s.check())
		return true
	})
	return checks, err
}

// checkRuns returns those that still count. GitHub's own filter gives the latest of each suite, but
// a workflow that starts again on one commit, as after an edit or a new label, has a new suite.
func (g github) checkRuns(ctx context.Context, commit string) (all []hubRun, err error) {
	type listed struct {
		Checks    []hubRun         `json:"check_runs"`
		Workflows []hubWorkflowRun `json:"workflow_runs"`
	}
	suspect := false
	err = listIn(ctx, g.api, g.repo("/commits/"+commit+"/check-runs"), url.Values{"filter": {"latest"}}, func(l listed) []hubRun { return l.Checks }, func(r hubRun) bool {
		suspect = suspect || r.Conclusion == "cancelled" || slices.ContainsFunc(all, func(o hubRun) bool { return o.Name == r.Name && o.Suite != r.Suite })
		all = append(all, r)
		return true
	})
	if err != nil || !suspect {
		return all, err
	}
	var workflows []hubWorkflowRun
	err = listIn(ctx, g.api, g.repo("/actions/runs"), url.Values{"head_sha": {commit}}, func(l listed) []hubWorkflowRun { return l.Workflows }, func(w hubWorkflowRun) bool {
		workflows = append(workflows, w)
		return true
	})
	// A token that may not read Actions has them all count.
	if answered(err, http.StatusForbidden) || answered(err, http.StatusNotFound) {
		return all, nil
	}
	return standing(all, workflows), err
}

// standing leaves out the jobs that a later run of their workflow has done again. Names alone
// won't do: two workflows may each have a "test", and a job that is skipped mends no failure.
func standing(all []hubRun, workflows []hubWorkflowRun) (left []hubRun) {
	for _, job := range all {
		replaced := false
		for _, later := range laterRuns(workflows, job.Suite.ID) {
			again := slices.IndexFunc(all, func(o hubRun) bool { return o.Suite.ID == later.Suite && o.Name == job.Name })
			switch {
			case again >= 0:
				replaced = replaced || all[again].Conclusion != "skipped"
			case later.Status != "completed":
				job.Status = later.Status
			case later.Conclusion == "success":
				// A matrix that was cancelled before it began has a name that no real job has.
				replaced = replaced || job.Conclusion == "cancelled"
			}
		}
		if !replaced {
			left = append(left, job)
		}
	}
	return left
}

func laterRuns(workflows []hubWorkflowRun, suite int64) []hubWorkflowRun {
	i := slices.IndexFunc(workflows, func(w hubWorkflowRun) bool { return w.Suite == suite })
	if i < 0 {
		return nil
	}
	own := workflows[i]
	return slices.DeleteFunc(slices.Clone(workflows), func(w hubWorkflowRun) bool {
		return w.ID <= own.ID || w.Workflow != own.Workflow || w.Event != own.Event || w.Branch != own.Branch
	})
}

func (g github) Log(ctx context.Context, c Check, most int) (string, error) {
	kind, id, _ := strings.Cut(c.ID, "-")
	switch {
	case kind == "job" && isNumber(id):
		return g.tail(ctx, g.repo("/actions/jobs/"+id+"/logs"), most)
	case kind == "run" && isNumber(id):
		var r hubRun
		err := g.get(ctx, g.repo("/check-runs/"+id), nil, &r)
		return text.Tail(strings.TrimSpace(r.Output.Summary+"\n\n"+r.Output.Text), max(most, 0)), err
	}
	return "", nil
}

// maxDescription is the most that GitHub takes to describe a status.
const maxDescription = 140

func (g github) SetStatus(ctx context.Context, commit string, c Check) error {
	if err := cmp.Or(checkCommit(commit), checkResult(c.Result)); err != nil {
		return err
	}
	states := map[Result]string{Pending: "pending", Passed: "success", Failed: "failure"}
	status := map[string]string{"state": states[c.Result], "context": c.Name, "description": text.Shorten(c.Description, maxDescription)}
	if c.URL != "" {
		status["target_url"] = c.URL
	}
	return g.send(ctx, http.MethodPost, g.repo("/statuses/"+commit), status, nil)
}
