package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

type labRequest struct {
	labIssue
	Source        string `json:"source_branch"`
	Target        string `json:"target_branch"`
	SourceProject int64  `json:"source_project_id"`
	TargetProject int64  `json:"target_project_id"`
	SHA           string `json:"sha"`
	Draft         bool   `json:"draft"`
	Conflicts     bool   `json:"has_conflicts"`
}

func (r labRequest) pull() Pull {
	p := Pull{Item: r.item(), Head: r.Source, Commit: r.SHA, Base: r.Target, FetchRef: "refs/merge-requests/" + number(r.IID) + "/head",
		Fork: r.SourceProject != r.TargetProject, Draft: r.Draft, Merged: r.State == "merged"}
	p.Pull = true
	p.Conflicts = r.Conflicts && !p.Closed
	return p
}

func (g gitlab) Pulls(ctx context.Context, q Query) (pulls []Pull, err error) {
	err = list(ctx, g.api, g.repo("/merge_requests"), labOpen(q), func(r labRequest) bool {
		if p := r.pull(); q.matches(p.Item) {
			pulls = append(pulls, p)
		}
		return len(pulls) < MaxOpen
	})
	return pulls, err
}

func (g gitlab) Pull(ctx context.Context, key string) (Pull, error) {
	if err := checkNumber(key); err != nil {
		return Pull{}, err
	}
	var r labRequest
	if err := g.get(ctx, g.repo("/merge_requests/"+key), nil, &r); err != nil {
		return Pull{}, err
	}
	return r.pull(), nil
}

func (g gitlab) PullFrom(ctx context.Context, branch string) (latest Pull, err error) {
	if err := checkBranch(branch); err != nil {
		return Pull{}, err
	}
	query := url.Values{"state": {"all"}, "source_branch": {branch}, "order_by": {"created_at"}, "sort": {"desc"}}
	err = list(ctx, g.api, g.repo("/merge_requests"), query, func(r labRequest) bool {
		if p := r.pull(); p.Head == branch && !p.Fork {
			latest = p
		}
		return latest.Key == ""
	})
	return latest, err
}

func (g gitlab) OpenPull(ctx context.Context, p Proposal) (Pull, error) {
	var r labRequest
	request := map[string]string{"title": p.Title, "description": inert(p.Body), "source_branch": p.Head, "target_branch": p.Base}
	if err := g.send(ctx, http.MethodPost, g.repo("/merge_requests"), request, &r); err != nil {
		return Pull{}, err
	}
	return r.pull(), nil
}

func (g gitlab) Describe(ctx context.Context, key, body string) error {
	if err := checkNumber(key); err != nil {
		return err
	}
	return g.send(ctx, http.MethodPut, g.repo("/merge_requests/"+key), map[string]string{"description": inert(body)}, nil)
}

// Reviews reads verdicts from the notes that GitLab itself writes, as it has no reviews as such.
func (g gitlab) Reviews(ctx context.Context, key string) (said []Comment, err error) {
	on := Ref{key, true}
	notes, err := g.notes(ctx, on)
	if err != nil {
		return nil, err
	}
	verdicts := map[string]Verdict{"approved this merge request": Approved, "requested changes": ChangesRequested}
	for _, n := range notes {
		c := g.comment(n, on)
		switch {
		case n.System && verdicts[n.Body] != "":
			c.Body, c.Verdict = "", verdicts[n.Body]
		case !n.System && !n.Internal && n.Type == "DiffNote":
			c.Path, c.Line, c.Commit = n.Position.Path, cmp.Or(n.Position.Line, n.Position.OldLine), n.Position.Commit
		default:
			continue
		}
		said = append(said, c)
	}
	if !slices.ContainsFunc(said, func(c Comment) bool { return c.Verdict != "" }) {
		return said, nil
	}
	if err := g.dateVerdicts(ctx, on, said); err != nil {
		return nil, err
	}
	if err := g.dismissApprovals(ctx, on, said); err != nil {
		return nil, err
	}
	return said, nil
}

// dateVerdicts gives each verdict the commit that the merge request then showed.
func (g gitlab) dateVerdicts(ctx context.Context, on Ref, said []Comment) error {
	type version struct {
		Commit  string    `json:"head_commit_sha"`
		Created time.Time `json:"created_at"`
	}
	shown := make([]time.Time, len(said))
	return list(ctx, g.api, g.repo(labPath(on)+"/versions"), nil, func(v version) bool {
		for i, c := range said {
			if c.Verdict != "" && !v.Created.After(c.Created) && v.Created.After(shown[i]) {
				said[i].Commit, shown[i] = v.Commit, v.Created
			}
		}
		return true
	})
}

// dismissApprovals takes the verdict from those that were revoked, or reset by a push.
func (g gitlab) dismissApprovals(ctx context.Context, on Ref, said []Comment) error {
	var approvals struct {
		By []struct {
			User labUser `json:"user"`
		} `json:"approved_by"`
	}
	if err := g.get(ctx, g.repo(labPath(on)+"/approvals"), nil, &approvals); err != nil {
		return err
	}
	standing := map[string]bool{}
	for _, by := range approvals.By {
		standing[by.User.Username] = true
	}
	for i, c := range slices.Backward(said) {
		if c.Verdict == Approved {
			if !standing[c.Author] {
				said[i].Verdict = ""
			}
			delete(standing, c.Author)
		}
	}
	return nil
}

func (g gitlab) Merge(ctx context.Context, key, commit, method string) error {
	if err := cmp.Or(checkNumber(key), checkCommit(commit), checkMethod(method)); err != nil {
		return err
	}
	if method == "rebase" {
		var p labProject
		if err := g.get(ctx, g.repo(""), nil, &p); err != nil {
			return err
		}
		if p.MergeMethod != "ff" {
			return hint.With(hint.Invalidf("GitLab merges %s with a merge commit, and can't rebase instead", g.project),
				"Merge or squash, or set the project's merge method to fast-forward.")
		}
	}
	var r labRequest
	if err := g.send(ctx, http.MethodPut, g.repo("/merge_requests/"+key+"/merge"), map[string]any{"sha": commit, "squash": method == "squash"}, &r); err != nil {
		return notMerged(err)
	}
	if r.State != "merged" {
		return fmt.Errorf("GitLab took the request to merge !%s, but has not merged it yet", key)
	}
	return nil
}

// notMerged gives two of GitLab's answers to a merge the meaning that they have there.
func notMerged(err error) error {
	e, _ := errors.AsType[*Error](err)
	switch {
	case answered(err, http.StatusUnauthorized):
		return hint.With(e, "If the token is still good, its user may not merge into that branch. A protected one usually takes a Maintainer.")
	case answered(err, http.StatusUnprocessableEntity):
		// It says this, as well as 405, while it is still checking the branch.
		e.Status = http.StatusMethodNotAllowed
	}
	return err
}

func (g gitlab) Tip(ctx context.Context, branch string) (string, error) {
	if err := checkBranch(branch); err != nil {
		return "", err
	}
	var b struct {
		Commit struct {
			ID string `json:"id"`
		} `json:"commit"`
	}
	err := g.get(ctx, g.repo("/repository/branches/"+labEscape(branch)), nil, &b)
	return b.Commit.ID, err
}

type labStatus struct {
	ID           int64  `json:"id"`
	Name         string `json:"name"`
	Description  string `json:"description"`
	URL          string `json:"target_url"`
	Status       string `json:"status"`
	AllowFailure bool   `json:"allow_failure"`
}

func (s labStatus) result() Result {
	switch failed := s.Status == "failed" || s.Status == "canceled"; {
	case s.Status == "success" || s.Status == "skipped" || s.AllowFailure && (failed || s.Status == "manual"):
		return Passed
	case failed:
		return Failed
	}
	return Pending
}

func (g gitlab) Checks(ctx context.Context, commit string) (checks []Check, err error) {
	if err := checkCommit(commit); err != nil {
		return nil, err
	}
	// Each of a commit's pipelines has a latest one of its own.
	latest := map[string]labStatus{}
	err = list(ctx, g.api, g.repo("/repository/commits/"+commit+"/statuses"), nil, func(s labStatus) bool {
		if s.ID > latest[s.Name].ID {
			latest[s.Name] = s
		}
		return true
	})
	for _, s := range latest {
		checks = append(checks, Check{ID: number(s.ID), Name: s.Name, Description: s.Description, URL: s.URL, Result: s.result()})
	}
	slices.SortFunc(checks, func(a, b Check) int { return strings.Compare(a.Name, b.Name) })
	return checks, err
}

func (g gitlab) Log(ctx context.Context, c Check, most int) (string, error) {
	if !isNumber(c.ID) {
		return "", nil
	}
	// A job has the id of its status, and any other status is not found as one.
	return g.tail(ctx, g.repo("/jobs/"+c.ID+"/trace"), most)
}

func (g gitlab) SetStatus(ctx context.Context, commit string, c Check) error {
	if err := cmp.Or(checkCommit(commit), checkResult(c.Result)); err != nil {
		return err
	}
	states := map[Result]string{Pending: "pending", Passed: "success", Failed: "failed"}
	status := map[string]string{"state": states[c.Result], "name": c.Name, "description": text.Shorten(c.Description, maxDescription)}
	if c.URL != "" {
		status["target_url"] = c.URL
	}
	err := g.send(ctx, http.MethodPost, g.repo("/statuses/"+commit), status, nil)
	// GitLab refuses to make pending one that is so already.
	if c.Result == Pending && answered(err, http.StatusBadRequest) && strings.Contains(err.Error(), "Cannot transition status") {
		return nil
	}
	return err
}
