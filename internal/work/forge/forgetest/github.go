package forgetest

import (
	"cmp"
	"errors"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"reeve/internal/work/forge"
)

// hub is GitHub's REST API.
type hub struct{ *fake }

const hubMaxBody = 65536

func (f *fake) routeGitHub() {
	h, repo, pull := hub{f}, " /api/v3/repos/"+f.project, new(true)
	f.route("GET /api/v3/user", func(c call) { c.ok(h.person(Bot)) })
	f.route("GET /api/v3/search/issues", h.search)
	f.route("GET"+repo, func(c call) {
		c.ok(object{"id": 1, "full_name": f.project, "default_branch": f.repo.branch, "clone_url": f.CloneURL()})
	})
	f.route("GET"+repo+"/collaborators/{name}/permission", h.permission)
	f.route("GET"+repo+"/issues", h.listIssues)
	f.route("POST"+repo+"/issues", h.file)
	f.route("GET"+repo+"/issues/comments", h.remarks)
	f.routeItem("GET"+repo+"/issues/{key}", nil, func(c call, it *item) { c.ok(h.issue(it)) })
	f.routeItem("GET"+repo+"/issues/{key}/comments", nil, func(c call, it *item) { c.ok(c.page(each(only(it.notes, (*note).onThread), h.comment))) })
	f.routeItem("POST"+repo+"/issues/{key}/comments", nil, func(c call, it *item) {
		if h.valid(c, "body") {
			c.created(h.comment(f.say(Bot, it, c.text("body"))))
		}
	})
	f.routeItem("GET"+repo+"/issues/{key}/events", nil, func(c call, it *item) {
		c.ok(c.page(each(it.labelling, func(l labelling) object {
			return object{"id": l.id, "event": "labeled", "actor": h.person(l.user), "label": object{"name": l.label}}
		})))
	})
	f.route("GET"+repo+"/pulls", h.listPulls)
	f.route("POST"+repo+"/pulls", h.create)
	f.routeItem("GET"+repo+"/pulls/{key}", pull, func(c call, it *item) { c.ok(h.wholePull(it)) })
	f.routeItem("PATCH"+repo+"/pulls/{key}", pull, func(c call, it *item) {
		if h.valid(c) {
			it.Body = c.text("body")
			c.ok(h.wholePull(it))
		}
	})
	f.routeItem("GET"+repo+"/pulls/{key}/reviews", pull, func(c call, it *item) {
		c.ok(c.page(each(only(it.notes, func(n *note) bool { return n.review }), h.review)))
	})
	f.routeItem("GET"+repo+"/pulls/{key}/comments", pull, func(c call, it *item) {
		c.ok(c.page(each(only(it.notes, func(n *note) bool { return n.Path != "" }), h.onLine)))
	})
	f.routeItem("PUT"+repo+"/pulls/{key}/merge", pull, h.accept)
	f.route("GET"+repo+"/git/ref/heads/{branch...}", h.ref)
	f.route("GET"+repo+"/commits/{commit}/check-runs", func(c call) {
		jobs := h.jobs(c.PathValue("commit"))
		c.ok(object{"total_count": len(jobs), "check_runs": c.page(each(jobs, h.checkRun))})
	})
	f.route("GET"+repo+"/actions/runs", func(c call) {
		jobs := h.jobs(c.URL.Query().Get("head_sha"))
		c.ok(object{"total_count": len(jobs), "workflow_runs": c.page(each(jobs, h.workflowRun))})
	})
	f.route("GET"+repo+"/commits/{commit}/status", func(c call) {
		statuses := only(f.latest(c.PathValue("commit")), func(r run) bool { return !r.job })
		c.ok(object{"total_count": len(statuses), "statuses": c.page(each(statuses, h.status))})
	})
	f.route("POST"+repo+"/statuses/{commit}", h.report)
	f.route("GET"+repo+"/actions/jobs/{id}/logs", func(c call) {
		http.Redirect(c.w, c.Request, f.storage+"/?signature=s&job="+c.PathValue("id"), http.StatusFound)
	})
	storage := httptest.NewServer(http.HandlerFunc(h.download))
	f.t.Cleanup(storage.Close)
	f.storage = storage.URL
}

func (h hub) download(w http.ResponseWriter, r *http.Request) {
	defer h.lock()()
	if r.Header.Get("Authorization") != "" {
		h.t.Error("the token was sent to the host that has GitHub's logs")
	}
	job, ok := h.job(r.URL.Query().Get("job"))
	if !ok {
		w.WriteHeader(http.StatusNotFound)
	}
	_, _ = io.WriteString(w, job.log)
}

// valid refuses a request that lacks a field, or whose body is too long.
func (h hub) valid(c call, required ...string) bool {
	problem := either(utf8.RuneCountInString(c.text("body")) > hubMaxBody, "body is too long (maximum is 65536 characters)", "")
	for _, field := range required {
		if strings.TrimSpace(c.text(field)) == "" {
			problem = field + " cannot be blank"
		}
	}
	if problem != "" {
		h.invalid(c, problem)
	}
	return problem == ""
}

func (hub) invalid(c call, problem string) {
	reply(c.w, http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{{"code": "custom", "message": problem}}})
}

func (h hub) permission(c call) {
	u := h.user(c.PathValue("name"))
	if u.id == 0 {
		c.refuse(http.StatusNotFound, c.PathValue("name")+" is not a user")
		return
	}
	role := either(u.mayWrite, "write", "read")
	c.ok(object{"permission": role, "role_name": role, "user": h.person(u.name)})
}

func (hub) inState(c call, it *item) bool {
	state := cmp.Or(c.query("state"), "open")
	return state == "all" || it.Closed == (state == "closed")
}

func (h hub) listIssues(c call) {
	c.ok(c.page(each(h.newest(func(it *item) bool {
		return h.inState(c, it) && c.labelled(it) && c.since("since", it.Created) && cmp.Or(c.query("creator"), it.Author) == it.Author
	}), h.issue)))
}

// search knows words, and the qualifiers repo, is, label and author.
func (h hub) search(c call) {
	terms := regexp.MustCompile(`(?:(\w+):)?(?:"([^"]*)"|(\S+))`).FindAllStringSubmatch(c.query("q"), -1)
	found := h.newest(func(it *item) bool {
		return !slices.ContainsFunc(terms, func(term []string) bool {
			value := term[2] + term[3]
			is := map[string]bool{"issue": !it.Ref.Pull, "pr": it.Ref.Pull, "open": !it.Closed, "closed": it.Closed}
			return !map[string]bool{"": it.says(value), "repo": value == h.project, "is": is[value], "label": it.has(value), "author": value == it.Author}[term[1]]
		})
	})
	c.ok(object{"total_count": len(found), "incomplete_results": false, "items": c.page(each(found, h.issue))})
}

func (h hub) file(c call) {
	if h.valid(c, "title") {
		c.created(h.issue(h.open(Bot, c.text("title"), c.text("body"), false, c.texts("labels"))))
	}
}

func (f *fake) allNotes() (notes []*note) {
	for _, it := range f.items {
		notes = append(notes, it.notes...)
	}
	slices.SortFunc(notes, func(a, b *note) int { return a.id - b.id })
	return notes
}

func (h hub) remarks(c call) {
	c.ok(c.page(each(only(h.allNotes(), func(n *note) bool { return n.onThread() && c.since("since", n.Created) }), h.comment)))
}

func (h hub) listPulls(c call) {
	c.ok(c.page(each(h.newest(func(it *item) bool {
		// GitHub ignores a head that names no owner.
		return it.Ref.Pull && h.inState(c, it) && (!strings.Contains(c.query("head"), ":") || c.query("head") == h.headLabel(it))
	}), h.pull)))
}

func (h hub) create(c call) {
	if !h.valid(c, "title", "head", "base") {
		return
	}
	it, err := h.propose(Bot, forge.Proposal{Title: c.text("title"), Body: c.text("body"), Head: c.text("head"), Base: c.text("base")})
	if err != nil {
		h.invalid(c, err.Error())
		return
	}
	c.created(h.wholePull(it))
}

func (h hub) accept(c call, it *item) {
	switch err := h.merge(it, c.text("sha"), cmp.Or(c.text("merge_method"), "merge")); {
	case errors.Is(err, errMoved):
		c.refuse(http.StatusConflict, "Head branch was modified. Review and try the merge again.")
	case err != nil:
		c.refuse(http.StatusMethodNotAllowed, "Pull Request is not mergeable")
	default:
		c.ok(object{"sha": h.repo.tip(it.Base), "merged": true, "message": "Pull Request successfully merged"})
	}
}

func (h hub) ref(c call) {
	if tip := h.repo.tip(c.PathValue("branch")); tip != "" {
		c.ok(object{"ref": "refs/heads/" + c.PathValue("branch"), "object": object{"type": "commit", "sha": tip}})
		return
	}
	c.notFound()
}

func (h hub) report(c call) {
	result := map[string]forge.Result{"pending": forge.Pending, "success": forge.Passed, "failure": forge.Failed, "error": forge.Failed}[c.text("state")]
	switch {
	case !h.hasCommit(c.PathValue("commit")):
		c.refuse(http.StatusUnprocessableEntity, "No commit found for SHA: "+c.PathValue("commit"))
	case result == "" || utf8.RuneCountInString(c.text("description")) > 140:
		h.invalid(c, "state is not included in the list, or description is too long (maximum is 140 characters)")
	default:
		check := forge.Check{Name: cmp.Or(c.text("context"), "default"), Description: c.text("description"), URL: c.text("target_url"), Result: result}
		c.created(h.status(h.record(run{Check: check, commit: c.PathValue("commit")})))
	}
}

func (h hub) person(name string) object {
	return object{"id": h.user(name).id, "login": name, "type": "User"}
}

func (h hub) common(it *item) object {
	return object{"number": it.number, "html_url": it.URL, "title": it.Title, "body": orNull(it.Body), "user": h.person(it.Author),
		"labels": each(it.Labels, func(l string) object { return object{"name": l} }),
		"state":  either(it.Closed, "closed", "open"), "created_at": it.Created.Format(time.RFC3339)}
}

func (h hub) issue(it *item) object {
	o := h.common(it)
	o["repository_url"] = h.url + "/api/v3/repos/" + h.project
	if it.Ref.Pull {
		o["pull_request"] = object{"html_url": it.URL}
	}
	return o
}

func (hub) headLabel(it *item) string { return either(it.Fork, it.Author, "acme") + ":" + it.Head }

// pull is one as a list has it, which does not say whether it can be merged.
func (h hub) pull(it *item) object {
	o := h.common(it)
	o["head"] = object{"ref": it.Head, "label": h.headLabel(it), "sha": it.Commit, "repo": object{"id": either(it.Fork, 2, 1)}}
	o["base"] = object{"ref": it.Base, "label": "acme:" + it.Base, "repo": object{"id": 1}}
	o["draft"], o["merged_at"] = it.Draft, either(it.Merged, o["created_at"], nil)
	return o
}

func (h hub) wholePull(it *item) object {
	o := h.pull(it)
	o["merged"], o["mergeable"] = it.Merged, either[any](it.Closed, nil, !it.Conflicts)
	return o
}

func (h hub) comment(n *note) object {
	return object{"id": n.id, "html_url": n.URL, "user": h.person(n.Author), "body": n.Body, "created_at": n.Created.Format(time.RFC3339)}
}

func (h hub) onLine(n *note) object {
	o := h.comment(n)
	// A comment on code that has since changed has only its original line.
	o["line"] = either[any](h.find(n.On).Commit == n.Commit, n.Line, nil)
	o["path"], o["original_line"], o["original_commit_id"], o["pull_request_review_id"] = n.Path, n.Line, n.Commit, n.id-1
	return o
}

func (h hub) review(n *note) object {
	state := map[forge.Verdict]string{"": "COMMENTED", forge.Approved: "APPROVED", forge.ChangesRequested: "CHANGES_REQUESTED"}[n.Verdict]
	return object{"id": n.id, "html_url": n.URL, "user": h.person(n.Author), "body": n.Body, "commit_id": n.Commit,
		"state": either(n.dismissed, "DISMISSED", state), "submitted_at": n.Created.Format(time.RFC3339)}
}

// jobs has the old ones too: each is of a run, and so of a suite, of its own.
func (h hub) jobs(commit string) []run {
	return only(h.runs, func(r run) bool { return r.job && r.commit == commit })
}

func (h hub) workflowRun(r run) object {
	job := h.checkRun(r)
	return object{"id": r.id, "check_suite_id": r.id, "workflow_id": crc32.ChecksumIEEE([]byte(r.Name)), "event": "pull_request",
		"status": job["status"], "conclusion": job["conclusion"]}
}

func (h hub) checkRun(r run) object {
	return object{"id": r.id, "name": r.Name, "head_sha": r.commit, "html_url": h.url + "/" + h.project + "/actions/runs/1/job/" + r.ID,
		"status":     either(r.Result == forge.Pending, "in_progress", "completed"),
		"conclusion": orNull(map[forge.Result]string{forge.Passed: "success", forge.Failed: "failure"}[r.Result]),
		"output":     object{"title": nil, "summary": nil, "text": nil}, "app": object{"slug": "github-actions"}, "check_suite": object{"id": r.id}}
}

func (hub) status(r run) object {
	return object{"id": r.id, "context": r.Name, "description": orNull(r.Description), "target_url": orNull(r.URL),
		"state": map[forge.Result]string{forge.Pending: "pending", forge.Passed: "success", forge.Failed: "failure"}[r.Result]}
}
