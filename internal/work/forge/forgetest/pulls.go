package forgetest

import (
	"errors"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"reeve/internal/work/forge"
)

var (
	errNoBranch    = errors.New("no such branch")
	errNoCommits   = errors.New("no commits between the branches")
	errExists      = errors.New("a pull request already exists")
	errMoved       = errors.New("the head has moved")
	errUnmergeable = errors.New("not mergeable")
)

// host makes the repository, and serves it to those who have the token.
func (f *fake) host(folder string) {
	program, err := exec.LookPath("git")
	if err != nil {
		f.t.Fatal(err)
	}
	root := f.repo.folder()
	f.repo.dir = filepath.Join(root, f.project+".git")
	folder = f.repo.origin(folder)
	f.repo.in(root, "init", "--quiet", "--bare", "--initial-branch="+f.repo.branch, f.repo.dir)
	f.repo.in(folder, "push", "--quiet", "--all", f.repo.dir)
	// Only the forge moves the refs of pull requests.
	environ := append(gitEnviron(), "GIT_PROJECT_ROOT="+root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER="+Bot, "GIT_CONFIG_COUNT=2",
		"GIT_CONFIG_KEY_0=receive.hideRefs", "GIT_CONFIG_VALUE_0=refs/pull", "GIT_CONFIG_KEY_1=receive.hideRefs", "GIT_CONFIG_VALUE_1=refs/merge-requests")
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Dir: root, Env: environ}
	f.mux.HandleFunc("/"+f.project+".git/", func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != f.token {
			w.Header().Set("WWW-Authenticate", `Basic realm="forge"`)
			http.Error(w, "Authentication failed", http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
		if strings.HasSuffix(r.URL.Path, "/git-receive-pack") {
			f.follow()
		}
	})
}

// follow brings the open pull requests up to date with their branches.
func (f *fake) follow() {
	for _, it := range f.items {
		if !it.Ref.Pull || it.Closed {
			continue
		}
		if tip := f.repo.tip(it.Head); !it.Fork && tip != "" && tip != it.Commit {
			it.Commit = tip
			f.repo.git("update-ref", it.FetchRef, tip)
		}
		if len(it.versions) == 0 || it.versions[len(it.versions)-1].commit != it.Commit {
			it.versions = append(it.versions, version{it.Commit, f.now()})
		}
		_, err := git(f.repo.dir, "merge-tree", "--write-tree", "refs/heads/"+it.Base, it.Commit)
		it.Conflicts = err != nil
	}
}

func (f *fake) propose(user string, p forge.Proposal) (*item, error) {
	switch head := f.repo.tip(p.Head); {
	case head == "" || f.repo.tip(p.Base) == "":
		return nil, errNoBranch
	case slices.ContainsFunc(f.items, func(it *item) bool { return !it.Closed && !it.Fork && it.Head == p.Head && it.Base == p.Base }):
		return nil, errExists
	case f.kind == forge.GitHub && f.repo.git("rev-list", "--count", "refs/heads/"+p.Base+".."+head) == "0":
		return nil, errNoCommits
	}
	it := f.openPull(user, p)
	f.follow()
	return it, nil
}

func (f *fake) openPull(user string, p forge.Proposal) *item {
	it := f.open(user, p.Title, p.Body, true, nil)
	it.Head, it.Base, it.FetchRef = p.Head, p.Base, "refs/pull/"+it.Key+"/head"
	if f.kind == forge.GitLab {
		it.FetchRef, it.Draft = "refs/merge-requests/"+it.Key+"/head", strings.HasPrefix(p.Title, "Draft:")
	}
	return it
}

// merge also closes the issues that the pull request says it fixes.
func (f *fake) merge(it *item, commit, method string) error {
	switch {
	case it.Closed || it.Conflicts || it.Draft:
		return errUnmergeable
	case commit != "" && commit != it.Commit:
		return errMoved
	case f.repo.merge(it.Base, it.Commit, method, it.Title) != nil:
		return errUnmergeable
	}
	it.Closed, it.Merged = true, true
	for _, fixes := range regexp.MustCompile(`(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)`).FindAllStringSubmatch(it.Body, -1) {
		if issue := f.find(forge.Ref{Key: fixes[1]}); issue != nil && it.Base == f.repo.branch {
			issue.Closed = true
		}
	}
	f.follow()
	return nil
}

func (f *fake) hasCommit(commit string) bool {
	_, err := git(f.repo.dir, "cat-file", "-e", "--end-of-options", commit+"^{commit}")
	return err == nil
}

func (f *fake) record(r run) run {
	r.id = f.id()
	r.ID = strconv.Itoa(r.id)
	f.runs = append(f.runs, r)
	return r
}

// latest returns the last run of each name at a commit.
func (f *fake) latest(commit string) (runs []run) {
	for _, r := range f.runs {
		if r.commit == commit {
			runs = append(slices.DeleteFunc(runs, func(old run) bool { return old.Name == r.Name && old.job == r.job }), r)
		}
	}
	return runs
}

func (f *fake) job(id string) (run, bool) {
	if i := slices.IndexFunc(f.runs, func(r run) bool { return r.job && r.ID == id }); i >= 0 {
		return f.runs[i], true
	}
	return run{}, false
}

func pullRef(key string) forge.Ref { return forge.Ref{Key: key, Pull: true} }

func (f *fake) CloneURL() string { return f.url + "/" + f.project + ".git" }

func (f *fake) Git(args ...string) string {
	f.t.Helper()
	return f.repo.git(args...)
}

func (f *fake) Push(branch string, files map[string]string) string {
	defer f.lock()()
	defer f.follow()
	return f.repo.push(branch, files, f.repo.dir, "refs/heads/"+branch)
}

func (f *fake) OpenPull(user string, p forge.Proposal) forge.Pull {
	f.t.Helper()
	defer f.lock()()
	it, err := f.propose(user, p)
	if err != nil {
		f.t.Fatal(err)
	}
	return it.Pull
}

func (f *fake) OpenPullFromFork(user string, p forge.Proposal, files map[string]string) forge.Pull {
	defer f.lock()()
	it := f.openPull(user, p)
	it.Fork, it.Commit = true, f.repo.push(p.Base, files, f.repo.dir, it.FetchRef)
	f.follow()
	return it.Pull
}

func (f *fake) Review(user, key string, v forge.Verdict, body string) {
	f.t.Helper()
	defer f.lock()()
	it := f.must(user, pullRef(key))
	if f.kind == forge.GitLab {
		if body != "" {
			f.say(user, it, body)
		}
		if v == "" {
			return
		}
		if v == forge.ChangesRequested {
			it.dismiss(user)
		}
	}
	n := f.say(user, it, body)
	n.review, n.Verdict, n.Commit = true, v, it.Commit
}

func (it *item) dismiss(user string) {
	for _, n := range it.notes {
		n.dismissed = n.dismissed || n.Author == user && n.Verdict == forge.Approved
	}
}

func (f *fake) Dismiss(user, key string) {
	f.t.Helper()
	defer f.lock()()
	f.must(user, pullRef(key)).dismiss(user)
}

func (f *fake) CommentOnLine(user, key, path string, line int, body string) {
	f.t.Helper()
	defer f.lock()()
	it := f.must(user, pullRef(key))
	if f.kind == forge.GitHub {
		// Every comment on a line is part of a review, if only of an empty one.
		holder := f.say(user, it, "")
		holder.review, holder.Commit = true, it.Commit
	}
	n := f.say(user, it, body)
	n.Path, n.Line, n.Commit = path, line, it.Commit
}

func (f *fake) SetCheck(commit, name string, r forge.Result, log string) {
	defer f.lock()()
	f.record(run{Check: forge.Check{Name: name, Result: r}, commit: commit, log: log, job: true})
}

func (f *fake) Merge(user, key string) {
	f.t.Helper()
	defer f.lock()()
	if err := f.merge(f.must(user, pullRef(key)), "", "merge"); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fake) Pulls() []forge.Pull {
	defer f.lock()()
	return each(only(f.items, func(it *item) bool { return it.Ref.Pull }), func(it *item) forge.Pull { return it.Pull })
}

func (f *fake) Checks(commit string) []forge.Check {
	defer f.lock()()
	return each(f.latest(commit), func(r run) forge.Check { return r.Check })
}
