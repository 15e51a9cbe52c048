package forge

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
)

// recentPulls is how far back PullFrom looks for a closed one, as Gitea can't pick them by branch.
const recentPulls = 200

func teaPull(h hubPull) Pull {
	p := h.pull()
	// Its ref is no longer the branch once that is deleted, and one that was pushed for review has no branch.
	p.Head, p.Fork = h.Head.Label, p.Fork || h.Head.Label == ""
	// It is not mergeable while Gitea checks it either, as after every push.
	p.Conflicts = false
	return p
}

func (g gitea) pulls(ctx context.Context, state string, visit func(Pull) bool) error {
	return list(ctx, g.api, g.repo("/pulls"), url.Values{"state": {state}}, func(h hubPull) bool { return visit(teaPull(h)) })
}

func (g gitea) Pulls(ctx context.Context, q Query) (pulls []Pull, err error) {
	found := map[string]bool{}
	if q.Text != "" {
		err := list(ctx, g.api, g.repo("/issues"), teaOpen("pulls", q), func(i hubIssue) bool {
			found[number(i.Number)] = true
			return len(found) < MaxOpen
		})
		if err != nil || len(found) == 0 {
			return nil, err
		}
	}
	err = g.pulls(ctx, "open", func(p Pull) bool {
		if q.matches(p.Item) && (q.Text == "" || found[p.Key]) {
			pulls = append(pulls, p)
		}
		return len(pulls) < MaxOpen
	})
	return pulls, err
}

func (g gitea) Pull(ctx context.Context, key string) (Pull, error) {
	if err := checkNumber(key); err != nil {
		return Pull{}, err
	}
	var h hubPull
	if err := g.get(ctx, g.repo("/pulls/"+key), nil, &h); err != nil {
		return Pull{}, err
	}
	return teaPull(h), nil
}

func (g gitea) PullFrom(ctx context.Context, branch string) (latest Pull, err error) {
	if err := checkBranch(branch); err != nil {
		return Pull{}, err
	}
	seek := func(p Pull) bool {
		if p.Head == branch && !p.Fork {
			latest = p
		}
		return latest.Key == ""
	}
	seen := 0
	err = g.pulls(ctx, "all", func(p Pull) bool {
		seen++
		return seek(p) && seen < recentPulls
	})
	if err == nil && latest.Key == "" && seen == recentPulls {
		err = g.pulls(ctx, "open", seek)
	}
	return latest, err
}

func (g gitea) OpenPull(ctx context.Context, p Proposal) (Pull, error) {
	pull, err := g.github.OpenPull(ctx, p)
	pull.Conflicts = false
	return pull, err
}

func (g gitea) Reviews(ctx context.Context, key string) (said []Comment, err error) {
	if err := checkNumber(key); err != nil {
		return nil, err
	}
	type review struct {
		hubReview
		Dismissed bool `json:"dismissed"`
		OnLines   int  `json:"comments_count"`
	}
	var reviews []review
	verdicts := map[string]Verdict{"APPROVED": Approved, "REQUEST_CHANGES": ChangesRequested}
	err = listByNumber(ctx, g.api, g.repo("/pulls/"+key+"/reviews"), nil, whole[review], func(r review) bool {
		if r.State == "COMMENT" || verdicts[r.State] != "" {
			reviews = append(reviews, r)
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	for _, r := range reviews {
		if r.OnLines > 0 {
			onLines, err := g.onLines(ctx, key, r.hubReview)
			if err != nil {
				return nil, err
			}
			said = append(said, onLines...)
		}
		if r.Dismissed {
			said = append(said, r.review(key, ""))
		} else if r.State != "COMMENT" || r.Body != "" {
			said = append(said, r.review(key, verdicts[r.State]))
		}
	}
	return oldestFirst(said), nil
}

func (g gitea) onLines(ctx context.Context, key string, r hubReview) (said []Comment, err error) {
	type onLine struct {
		hubComment
		Path    string `json:"path"`
		Line    int    `json:"position"`
		OldLine int    `json:"original_position"`
	}
	var all []onLine
	err = g.get(ctx, g.repo("/pulls/"+key+"/reviews/"+number(r.ID)+"/comments"), nil, &all)
	slices.SortFunc(all, func(a, b onLine) int { return cmp.Compare(a.ID, b.ID) })
	for _, l := range all {
		c := l.comment(Ref{key, true})
		c.Path, c.Line, c.Commit = l.Path, cmp.Or(l.Line, l.OldLine), r.Commit
		said = append(said, c)
	}
	return said, err
}

func (g gitea) Merge(ctx context.Context, key, commit, method string) error {
	if err := cmp.Or(checkNumber(key), checkCommit(commit), checkMethod(method)); err != nil {
		return err
	}
	err := g.send(ctx, http.MethodPost, g.repo("/pulls/"+key+"/merge"), map[string]string{"Do": method, "head_commit_id": commit}, nil)
	if answered(err, http.StatusMethodNotAllowed) && strings.Contains(err.Error(), "try again later") {
		return hint.With(err, "Gitea is still checking the branch, or has found conflicts in it.")
	}
	return err
}

func (g gitea) Tip(ctx context.Context, branch string) (string, error) {
	if err := checkBranch(branch); err != nil {
		return "", err
	}
	var b struct {
		Commit struct {
			ID string `json:"id"`
		} `json:"commit"`
	}
	err := g.get(ctx, g.repo("/branches/"+escapeParts(branch)), nil, &b)
	return b.Commit.ID, err
}

func (g gitea) Checks(ctx context.Context, commit string) (checks []Check, err error) {
	if err := checkCommit(commit); err != nil {
		return nil, err
	}
	type status struct {
		hubStatus
		Status string `json:"status"`
	}
	type combined struct {
		Statuses []status `json:"statuses"`
	}
	err = listByNumber(ctx, g.api, g.repo("/commits/"+commit+"/status"), nil, func(c combined) []status { return c.Statuses }, func(s status) bool {
		s.State = s.Status
		c := s.check()
		// Each commit numbers its statuses from 1.
		c.ID = commit + "-" + number(s.ID)
		if strings.HasPrefix(c.URL, "/") {
			web, _ := url.Parse(g.web)
			c.URL = web.Scheme + "://" + web.Host + c.URL
		}
		checks = append(checks, c)
		return true
	})
	return checks, err
}

// Log finds the job of Gitea Actions that a status links to. Only a repository's owner may list
// them, and only at a version that has this API.
func (g gitea) Log(ctx context.Context, c Check, most int) (string, error) {
	commit, _, _ := strings.Cut(c.ID, "-")
	_, page, linked := strings.Cut(c.URL, "/actions/runs/")
	if !linked || checkCommit(commit) != nil {
		return "", nil
	}
	runPage, _, _ := strings.Cut(page, "/")
	run, err := g.action(ctx, "/actions/runs", url.Values{"head_sha": {commit}}, runPage)
	if err != nil || run == "" {
		return "", err
	}
	job, err := g.action(ctx, "/actions/runs/"+run+"/jobs", nil, page)
	if err != nil || job == "" {
		return "", err
	}
	return g.tail(ctx, g.repo("/actions/jobs/"+job+"/logs"), most)
}

// action returns the id of the run or job that has a page, or "". A page is not named by the id.
func (g gitea) action(ctx context.Context, path string, query url.Values, page string) (id string, err error) {
	type entry struct {
		ID  int64  `json:"id"`
		URL string `json:"html_url"`
	}
	type listed struct {
		Runs []entry `json:"workflow_runs"`
		Jobs []entry `json:"jobs"`
	}
	err = listByNumber(ctx, g.api, g.repo(path), query, func(l listed) []entry { return slices.Concat(l.Runs, l.Jobs) }, func(e entry) bool {
		if strings.HasSuffix(e.URL, "/actions/runs/"+page) {
			id = number(e.ID)
		}
		return id == ""
	})
	if answered(err, http.StatusNotFound) || answered(err, http.StatusForbidden) {
		return "", nil
	}
	return id, err
}
