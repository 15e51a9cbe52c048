package forgetest

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"reeve/internal/work/forge"
)

// lab is GitLab's REST API.
type lab struct{ *fake }

func (f *fake) routeGitLab() {
	l, project, pull := lab{f}, " /api/v4/projects/"+url.PathEscape(f.project), new(true)
	f.route("GET /api/v4/user", func(c call) { c.ok(l.person(Bot)) })
	f.route("GET /api/v4/users", func(c call) {
		named := only(f.users, func(u user) bool { return strings.EqualFold(u.name, cmp.Or(c.query("username"), u.name)) })
		c.ok(c.page(each(named, func(u user) object { return l.person(u.name) })))
	})
	f.route("GET"+project, func(c call) {
		c.ok(object{"id": 1, "path_with_namespace": f.project, "default_branch": f.repo.branch, "http_url_to_repo": f.CloneURL(), "merge_method": "merge"})
	})
	f.route("GET"+project+"/members/all/{id}", l.member)
	f.route("GET"+project+"/events", l.events)
	for path, pull := range map[string]bool{project + "/issues": false, project + "/merge_requests": true} {
		f.route("GET"+path, func(c call) { l.list(c, pull) })
		f.routeItem("GET"+path+"/{key}", &pull, func(c call, it *item) { c.ok(l.view(it)) })
		f.routeItem("GET"+path+"/{key}/notes", &pull, l.notes)
		f.routeItem("POST"+path+"/{key}/notes", &pull, func(c call, it *item) {
			if l.given(c, "body") {
				c.created(l.note(f.say(Bot, it, l.obey(it, c.text("body")))))
			}
		})
		f.routeItem("GET"+path+"/{key}/resource_label_events", &pull, func(c call, it *item) {
			c.ok(c.page(each(it.labelling, func(e labelling) object {
				return object{"id": e.id, "action": "add", "user": l.person(e.user), "label": object{"id": 1, "name": e.label}}
			})))
		})
	}
	f.route("POST"+project+"/issues", l.file)
	f.route("POST"+project+"/merge_requests", l.create)
	f.routeItem("PUT"+project+"/merge_requests/{key}", pull, func(c call, it *item) {
		it.Body = l.obey(it, c.text("description"))
		c.ok(l.view(it))
	})
	f.routeItem("PUT"+project+"/merge_requests/{key}/merge", pull, l.accept)
	f.routeItem("GET"+project+"/merge_requests/{key}/approvals", pull, l.approvals)
	f.routeItem("GET"+project+"/merge_requests/{key}/versions", pull, func(c call, it *item) {
		c.ok(c.page(each(reversed(it.versions), func(v version) object { return object{"head_commit_sha": v.commit, "created_at": v.since} })))
	})
	f.route("GET"+project+"/repository/branches/{branch}", l.branch)
	f.route("GET"+project+"/repository/commits/{commit}/statuses", func(c call) {
		// It answers as if each run were in a pipeline of its own.
		c.ok(c.page(each(only(f.runs, func(r run) bool { return r.commit == c.PathValue("commit") }), l.status)))
	})
	f.route("POST"+project+"/statuses/{commit}", l.report)
	f.route("GET"+project+"/jobs/{id}/trace", func(c call) {
		if job, ok := f.job(c.PathValue("id")); ok {
			_, _ = io.WriteString(c.w, job.log)
			return
		}
		c.notFound()
	})
}

func (lab) given(c call, fields ...string) bool {
	for _, field := range fields {
		if c.text(field) == "" {
			reply(c.w, http.StatusBadRequest, object{"error": field + " is missing"})
			return false
		}
	}
	return true
}

// obey carries out the one quick action that it knows, and returns the rest of the text.
func (lab) obey(it *item, body string) string {
	body = strings.ReplaceAll(body, "\r", "")
	action := regexp.MustCompile(`(?mi)^/close\s*$`)
	it.Closed = it.Closed || action.MatchString(body)
	return action.ReplaceAllString(body, "")
}

func (l lab) member(c call) {
	for _, u := range l.users {
		if strconv.Itoa(u.id) == c.PathValue("id") {
			o := l.person(u.name)
			o["access_level"] = either(u.mayWrite, 30, 20)
			c.ok(o)
			return
		}
	}
	c.notFound()
}

func (l lab) events(c call) {
	after, _ := time.Parse(time.DateOnly, c.query("after"))
	notes := only(l.allNotes(), func(n *note) bool { return !n.review && n.Created.After(after.AddDate(0, 0, 1)) })
	c.ok(c.page(each(reversed(notes), func(n *note) object {
		return object{"action_name": "commented on", "target_type": "Note", "created_at": n.Created, "note": l.note(n)}
	})))
}

func (l lab) list(c call, pull bool) {
	c.ok(c.page(each(l.newest(func(it *item) bool {
		state := cmp.Or(c.query("state"), "all")
		return it.Ref.Pull == pull && (state == "all" || state == l.stateOf(it)) && c.labelled(it) && it.says(c.query("search")) &&
			c.since("created_after", it.Created) && (c.query("scope") != "created_by_me" || it.Author == Bot) &&
			cmp.Or(c.query("source_branch"), it.Head) == it.Head
	}), l.view)))
}

func (l lab) notes(c call, it *item) {
	c.ok(c.page(each(either(c.query("sort") == "asc", it.notes, reversed(it.notes)), l.note)))
}

func (l lab) file(c call) {
	if l.given(c, "title") {
		it := l.open(Bot, c.text("title"), "", false, strings.FieldsFunc(c.text("labels"), func(r rune) bool { return r == ',' }))
		it.Body = l.obey(it, c.text("description"))
		c.created(l.view(it))
	}
}

func (l lab) create(c call) {
	if !l.given(c, "title", "source_branch", "target_branch") {
		return
	}
	it, err := l.propose(Bot, forge.Proposal{Title: c.text("title"), Head: c.text("source_branch"), Base: c.text("target_branch")})
	switch {
	case errors.Is(err, errExists):
		reply(c.w, http.StatusConflict, object{"message": []string{"Another open merge request already exists for this source branch"}})
	case err != nil:
		reply(c.w, http.StatusBadRequest, object{"message": object{"source_branch": []string{"does not exist"}}})
	default:
		it.Body = l.obey(it, c.text("description"))
		c.created(l.view(it))
	}
}

func (l lab) accept(c call, it *item) {
	switch err := l.merge(it, c.text("sha"), either(c.body["squash"] == true, "squash", "merge")); {
	case errors.Is(err, errMoved):
		c.refuse(http.StatusConflict, "SHA does not match HEAD of source branch: "+it.Commit)
	case err != nil && it.Conflicts && !it.Closed:
		c.refuse(http.StatusUnprocessableEntity, "Branch cannot be merged")
	case err != nil:
		c.refuse(http.StatusMethodNotAllowed, "405 Method Not Allowed")
	default:
		c.ok(l.view(it))
	}
}

func (l lab) approvals(c call, it *item) {
	standing := only(it.notes, func(n *note) bool { return n.Verdict == forge.Approved && !n.dismissed })
	c.ok(object{"approved_by": each(standing, func(n *note) object { return object{"user": l.person(n.Author)} })})
}

func (l lab) branch(c call) {
	if tip := l.repo.tip(c.PathValue("branch")); tip != "" {
		c.ok(object{"name": c.PathValue("branch"), "commit": object{"id": tip}})
		return
	}
	c.refuse(http.StatusNotFound, "404 Branch Not Found")
}

func (l lab) report(c call) {
	commit, name := c.PathValue("commit"), cmp.Or(c.text("name"), "default")
	result := map[string]forge.Result{"pending": forge.Pending, "success": forge.Passed, "failed": forge.Failed}[c.text("state")]
	switch {
	case !l.hasCommit(commit):
		c.refuse(http.StatusNotFound, "404 Commit Not Found")
	case result == "":
		reply(c.w, http.StatusBadRequest, object{"error": "state does not have a valid value"})
	case result == forge.Pending && slices.ContainsFunc(l.latest(commit), func(r run) bool { return r.Name == name && r.Result == result }):
		c.refuse(http.StatusBadRequest, `Cannot transition status via :enqueue from :pending (Reason(s): Status cannot transition via "enqueue")`)
	default:
		check := forge.Check{Name: name, Description: c.text("description"), URL: c.text("target_url"), Result: result}
		c.created(l.status(l.record(run{Check: check, commit: commit})))
	}
}

func (l lab) person(name string) object {
	return object{"id": l.user(name).id, "username": name, "state": "active"}
}

func (lab) stateOf(it *item) string {
	return either(it.Merged, "merged", either(it.Closed, "closed", "opened"))
}

func (l lab) view(it *item) object {
	o := object{"id": 5000 + it.number, "iid": it.number, "web_url": it.URL, "title": it.Title, "description": orNull(it.Body),
		"author": l.person(it.Author), "labels": append([]string{}, it.Labels...), "state": l.stateOf(it), "created_at": it.Created}
	if it.Ref.Pull {
		maps.Copy(o, object{"source_branch": it.Head, "target_branch": it.Base, "source_project_id": either(it.Fork, 2, 1), "target_project_id": 1,
			"sha": it.Commit, "draft": it.Draft, "has_conflicts": it.Conflicts})
	}
	return o
}

func (l lab) note(n *note) object {
	o := object{"id": n.id, "type": nil, "body": n.Body, "author": l.person(n.Author), "created_at": n.Created, "system": n.review, "internal": false,
		"noteable_type": either(n.On.Pull, "MergeRequest", "Issue"), "noteable_iid": l.find(n.On).number}
	if n.review {
		o["body"] = either(n.Verdict == forge.Approved, "approved this merge request", "requested changes")
	} else if n.Path != "" {
		o["type"], o["position"] = "DiffNote", object{"head_sha": n.Commit, "new_path": n.Path, "old_path": n.Path, "new_line": n.Line, "old_line": nil}
	}
	return o
}

func (lab) status(r run) object {
	return object{"id": r.id, "sha": r.commit, "name": r.Name, "description": orNull(r.Description), "target_url": orNull(r.URL), "allow_failure": false,
		"status": map[forge.Result]string{forge.Pending: "pending", forge.Passed: "success", forge.Failed: "failed"}[r.Result]}
}
