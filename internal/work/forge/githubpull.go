package forge

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"
)

type hubBranch struct {
	Ref string `json:"ref"`
	// Label is Gitea's name for the branch, which outlasts it.
	Label string `json:"label"`
	SHA   string `json:"sha"`
	// Repo is null once a fork is deleted.
	Repo struct {
		ID int64 `json:"id"`
	} `json:"repo"`
}

type hubPull struct {
	hubIssue
	Head      hubBranch  `json:"head"`
	Base      hubBranch  `json:"base"`
	Draft     bool       `json:"draft"`
	Mergeable *bool      `json:"mergeable"`
	Merged    *time.Time `json:"merged_at"`
}

func (h hubPull) pull() Pull {
	p := Pull{Item: h.item(), Head: h.Head.Ref, Commit: h.Head.SHA, Base: h.Base.Ref, FetchRef: "refs/pull/" + number(h.Number) + "/head",
		Fork: h.Head.Repo.ID != h.Base.Repo.ID, Draft: h.Draft, Merged: h.Merged != nil}
	p.Pull = true
	p.Conflicts = !p.Closed && h.Mergeable != nil && !*h.Mergeable
	return p
}

func (g github) Pulls(ctx context.Context, q Query) (pulls []Pull, err error) {
	// A search returns pull requests as issues, without their branches.
	found := map[int64]bool{}
	if q.Text != "" {
		err := g.search(ctx, "pr", q, func(i hubIssue) bool {
			found[i.Number] = true
			return len(found) < MaxOpen
		})
		if err != nil || len(found) == 0 {
			return nil, err
		}
	}
	err = list(ctx, g.api, g.repo("/pulls"), url.Values{"state": {"open"}, "sort": {"created"}, "direction": {"desc"}}, func(h hubPull) bool {
		if p := h.pull(); q.matches(p.Item) && (q.Text == "" || found[h.Number]) {
			pulls = append(pulls, p)
		}
		return len(pulls) < MaxOpen
	})
	return pulls, err
}

func (g github) Pull(ctx context.Context, key string) (Pull, error) {
	if err := checkNumber(key); err != nil {
		return Pull{}, err
	}
	var h hubPull
	if err := g.get(ctx, g.repo("/pulls/"+key), nil, &h); err != nil {
		return Pull{}, err
	}
	return h.pull(), nil
}

func (g github) PullFrom(ctx context.Context, branch string) (latest Pull, err error) {
	if err := checkBranch(branch); err != nil {
		return Pull{}, err
	}
	// The filter needs the owner's present name, and finds nothing by a former one.
	repository, err := g.Repository(ctx)
	if err != nil {
		return Pull{}, err
	}
	owner, _, _ := strings.Cut(strings.TrimPrefix(repository.CloneURL, g.web+"/"), "/")
	query := url.Values{"state": {"all"}, "head": {owner + ":" + branch}, "sort": {"created"}, "direction": {"desc"}}
	err = list(ctx, g.api, g.repo("/pulls"), query, func(h hubPull) bool {
		if p := h.pull(); p.Head == branch && !p.Fork {
			latest = p
		}
		return latest.Key == ""
	})
	return latest, err
}

func (g github) OpenPull(ctx context.Context, p Proposal) (Pull, error) {
	var h hubPull
	if err := g.send(ctx, http.MethodPost, g.repo("/pulls"), map[string]string{"title": p.Title, "body": p.Body, "head": p.Head, "base": p.Base}, &h); err != nil {
		return Pull{}, err
	}
	return h.pull(), nil
}

func (g github) Describe(ctx context.Context, key, body string) error {
	if err := checkNumber(key); err != nil {
		return err
	}
	return g.send(ctx, http.MethodPatch, g.repo("/pulls/"+key), map[string]string{"body": body}, nil)
}

type hubReview struct {
	hubComment
	State     string    `json:"state"`
	Commit    string    `json:"commit_id"`
	Submitted time.Time `json:"submitted_at"`
}

func (r hubReview) review(key string, v Verdict) Comment {
	c := r.comment(Ref{key, true})
	c.ID, c.Created, c.Verdict, c.Commit = "review-"+c.ID, r.Submitted, v, r.Commit
	return c
}

func (g github) Reviews(ctx context.Context, key string) (said []Comment, err error) {
	if err := checkNumber(key); err != nil {
		return nil, err
	}
	verdicts := map[string]Verdict{"APPROVED": Approved, "CHANGES_REQUESTED": ChangesRequested}
	pending := map[int64]bool{}
	var reviews []Comment
	err = list(ctx, g.api, g.repo("/pulls/"+key+"/reviews"), nil, func(r hubReview) bool {
		if r.State == "PENDING" {
			pending[r.ID] = true
		} else if r.State != "COMMENTED" || r.Body != "" {
			reviews = append(reviews, r.review(key, verdicts[r.State]))
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	type onLine struct {
		hubComment
		Review       int64  `json:"pull_request_review_id"`
		Path         string `json:"path"`
		Line         int    `json:"line"`
		OriginalLine int    `json:"original_line"`
		Commit       string `json:"original_commit_id"`
	}
	err = list(ctx, g.api, g.repo("/pulls/"+key+"/comments"), nil, func(l onLine) bool {
		if !pending[l.Review] {
			c := l.comment(Ref{key, true})
			c.ID, c.Path, c.Line, c.Commit = "line-"+c.ID, l.Path, cmp.Or(l.Line, l.OriginalLine), l.Commit
			said = append(said, c)
		}
		return true
	})
	// Within one second, comments on lines go before the review that sums them up.
	return oldestFirst(append(said, reviews...)), err
}

func (g github) Merge(ctx context.Context, key, commit, method string) error {
	if err := cmp.Or(checkNumber(key), checkCommit(commit), checkMethod(method)); err != nil {
		return err
	}
	return g.send(ctx, http.MethodPut, g.repo("/pulls/"+key+"/merge"), map[string]string{"sha": commit, "merge_method": method}, nil)
}

func (g github) Tip(ctx context.Context, branch string) (string, error) {
	if err := checkBranch(branch); err != nil {
		return "", err
	}
	var ref struct {
		Object struct {
			SHA string `json:"sha"`
		} `json:"object"`
	}
	err := g.get(ctx, g.repo("/git/ref/heads/"+escapeParts(branch)), nil, &ref)
	return ref.Object.SHA, err
}
