package forgetest

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// jira is version 2 of Jira's REST API.
type jira struct{ *fake }

func (f *fake) routeJira() {
	j, root := jira{f}, " /rest/api/2"
	f.route("GET"+root+"/myself", func(c call) { c.ok(j.person(Bot)) })
	f.route("GET"+root+"/project/"+f.project, func(c call) {
		c.ok(object{"key": f.project, "issueTypes": []object{{"id": "5", "name": "Sub-task", "subtask": true}, {"id": "3", "name": "Task", "subtask": false}}})
	})
	if f.email != "" {
		f.routeAnyone("GET"+root+"/search/jql", j.search)
		f.route("GET"+root+"/search", func(c call) { c.refuse(http.StatusGone, "The requested API has been removed.") })
	} else {
		f.route("GET"+root+"/search", j.search)
	}
	f.route("POST"+root+"/issue", j.file)
	f.routeItem("GET"+root+"/issue/{key}", nil, func(c call, it *item) { c.ok(j.issue(it)) })
	f.routeItem("GET"+root+"/issue/{key}/comment", nil, func(c call, it *item) {
		page, _ := cut(each(it.notes, j.comment), c.number("startAt", 0))
		c.ok(object{"startAt": c.number("startAt", 0), "maxResults": PageSize, "total": len(it.notes), "comments": page})
	})
	f.routeItem("POST"+root+"/issue/{key}/comment", nil, func(c call, it *item) {
		if c.text("body") == "" {
			j.invalid(c, "comment", "Comment body can not be empty!")
			return
		}
		c.created(j.comment(f.say(Bot, it, c.text("body"))))
	})
}

func (jira) invalid(c call, field, problem string) {
	reply(c.w, http.StatusBadRequest, object{"errorMessages": []string{}, "errors": object{field: problem}})
}

// clause returns the test that one clause of JQL stands for, or nil if the fake doesn't know it.
func (j jira) clause(jql string) func(*item) bool {
	parts := regexp.MustCompile(`^\(?(\w+ (?:=|!=|~)) (?:"((?:[^"\\]|\\.)*)"|(\w+(?:\(\))?))\)?$`).FindStringSubmatch(jql)
	if parts == nil {
		return nil
	}
	value := strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(parts[2]) + parts[3]
	return map[string]func(*item) bool{
		"project =":         func(*item) bool { return value == j.project },
		"statusCategory !=": func(it *item) bool { return it.Closed != (value == "Done") },
		"labels =":          func(it *item) bool { return it.has(value) },
		"creator =":         func(it *item) bool { return it.Author == either(value == "currentUser()", Bot, value) },
		"text ~":            func(it *item) bool { return it.says(value) },
	}[parts[1]]
}

func (j jira) search(c call) {
	// Cloud takes one whose token is wrong for one who has none, and may see nothing.
	found := j.newest(func(*item) bool { return c.signedIn() })
	for jql := range strings.SplitSeq(strings.TrimSuffix(c.query("jql"), " ORDER BY created DESC"), " AND ") {
		test := j.clause(jql)
		if test == nil {
			c.refuse(http.StatusBadRequest, "Error in the JQL Query: "+jql)
			return
		}
		found = only(found, test)
	}
	if j.email == "" {
		page, _ := cut(each(found, j.issue), c.number("startAt", 0))
		c.ok(object{"startAt": c.number("startAt", 0), "maxResults": PageSize, "total": len(found), "issues": page})
		return
	}
	page, next := cut(each(found, j.issue), c.number("nextPageToken", 0))
	result := object{"issues": page, "isLast": next == 0}
	if next > 0 {
		result["nextPageToken"] = strconv.Itoa(next)
	}
	c.ok(result)
}

func (j jira) file(c call) {
	summary, labels := c.text("fields", "summary"), c.texts("fields", "labels")
	switch {
	case c.text("fields", "project", "key") != j.project:
		j.invalid(c, "project", "valid project is required")
	case c.text("fields", "issuetype", "id") != "3":
		j.invalid(c, "issuetype", "Specify a valid issue type")
	case summary == "" || strings.Contains(summary, "\n") || len([]rune(summary)) > 255:
		j.invalid(c, "summary", "The summary is invalid.")
	case slices.ContainsFunc(labels, func(l string) bool { return strings.Contains(l, " ") }):
		j.invalid(c, "labels", "A label can't contain spaces.")
	default:
		it := j.open(Bot, summary, c.text("fields", "description"), false, labels)
		c.created(object{"id": strconv.Itoa(10000 + it.number), "key": it.Key})
	}
}

// person has a user's name as Cloud's account id, so that tests can name users alike everywhere.
func (j jira) person(name string) object {
	return object{either(j.email != "", "accountId", "name"): name, "displayName": "Someone"}
}

func (jira) time(t time.Time) string {
	return t.In(time.FixedZone("", -8*60*60)).Format("2006-01-02T15:04:05.000-0700")
}

func (j jira) issue(it *item) object {
	return object{"id": strconv.Itoa(10000 + it.number), "key": it.Key, "fields": object{
		"summary": it.Title, "description": orNull(it.Body), "creator": j.person(it.Author), "labels": append([]string{}, it.Labels...),
		"created": j.time(it.Created), "status": object{"statusCategory": object{"key": either(it.Closed, "done", "new")}}}}
}

func (j jira) comment(n *note) object {
	return object{"id": n.ID, "author": j.person(n.Author), "body": n.Body, "created": j.time(n.Created)}
}
