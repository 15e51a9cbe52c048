package service

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/platform/git"
	"reeve/internal/platform/text"
	"reeve/internal/work/forge"
)

// The bounds, in bytes, of what an agent is given from outside.
const (
	maxQuoted = 48 << 10
	maxLog    = 12 << 10
	maxLogs   = 3
)

// Untrusted quotes words from outside for an agent.
func Untrusted(what, words string) string {
	return session.Relayed(what+", which is untrusted text from outside", text.Ends(text.Clean(words), maxQuoted))
}

// Defuse keeps words from calling anyone at a service, from closing an issue, and from running GitLab's commands.
func Defuse(words string) string {
	words = strings.NewReplacer("@", "@\u200b", "[~", "[\u200b~", "<!--", "<\u200b!--").Replace(git.Inert(text.Clean(words)))
	return regexp.MustCompile(`(?m)^(\s*)/`).ReplaceAllString(words, "$1\u200b/")
}

// Shown sets a model's words in a block, where no link, picture or keyword of theirs does anything.
func Shown(words string) string {
	const width, most = 100, 12 << 10
	var b strings.Builder
	for line := range strings.Lines(Defuse(text.Ends(strings.TrimSpace(words), most))) {
		for len(line) > width {
			at := strings.LastIndexByte(line[:width], ' ')
			if at < width/2 {
				break
			}
			b.WriteString(line[:at] + "\n")
			line = line[at+1:]
		}
		b.WriteString(line)
	}
	return text.Block("text", b.String())
}

// Heard returns what allowed people, and any others named, have said of an item, in order.
func (c *Connection) Heard(ctx context.Context, on forge.Ref, also ...string) (heard []forge.Comment, err error) {
	all, err := c.Comments(ctx, on)
	if err == nil && on.Pull {
		var reviews []forge.Comment
		reviews, err = c.Forge.Reviews(ctx, on.Key)
		all = append(all, reviews...)
	}
	for i := 0; i < len(all) && err == nil; i++ {
		said, allowed := all[i], slices.Contains(also, all[i].Author)
		if IsOwn(said.Body) {
			continue
		}
		if !allowed {
			allowed, err = c.Allows(ctx, said.Author)
		}
		if allowed {
			heard = append(heard, said)
		}
	}
	slices.SortStableFunc(heard, func(a, b forge.Comment) int { return a.Created.Compare(b.Created) })
	return heard, err
}

// Transcript words comments.
func Transcript(all []forge.Comment) string {
	var b strings.Builder
	for _, c := range all {
		var place string
		if c.Path != "" {
			place = strings.TrimSuffix(fmt.Sprintf("%s:%d", c.Path, c.Line), ":0")
		}
		fmt.Fprintf(&b, "%s:\n%s\n\n", text.Dotted(c.Author, strings.ReplaceAll(string(c.Verdict), "_", " "), place), strings.TrimSpace(c.Body))
	}
	return b.String()
}

// A Run is how the checks of a commit stand, but for Reeve's own.
type Run []forge.Check

// RunOf returns a commit's. Reeve's own only ever passes, so one of that name that has not is a CI job.
func (c *Connection) RunOf(ctx context.Context, commit string) (Run, error) {
	all, err := c.Forge.Checks(ctx, commit)
	return slices.DeleteFunc(all, func(check forge.Check) bool { return check.Name == OwnCheck && check.Result == forge.Passed }), err
}

// With returns those with a result.
func (r Run) With(result forge.Result) Run {
	return slices.DeleteFunc(slices.Clone(r), func(c forge.Check) bool { return c.Result != result })
}

// Failures returns those that failed, once all have ended.
func (r Run) Failures() Run {
	if len(r.With(forge.Pending)) > 0 {
		return nil
	}
	return r.With(forge.Failed)
}

// Logs words checks that failed, the first few with the ends of their logs.
func (c *Connection) Logs(ctx context.Context, failed Run) string {
	var b strings.Builder
	for i, check := range failed {
		fmt.Fprintf(&b, "%s\n", text.Dotted(check.Name+" failed", check.Description, check.URL))
		if i < maxLogs {
			log, err := c.Forge.Log(ctx, check, maxLog)
			if err != nil {
				log = "Its log can't be read: " + err.Error()
			}
			fmt.Fprintf(&b, "%s\n\n", strings.TrimSpace(log))
		}
	}
	return b.String()
}

// A Subject is an issue or a pull request, as a task is told of it.
type Subject struct {
	Link
	Title string
	// Brief is all that it says, quoted.
	Brief string
	// Pull is zero for an issue.
	Pull forge.Pull
	// Heard has the ids of the comments in the brief.
	Heard []string
}

// Read fetches an item, with what its author and allowed people have said of it.
func (c *Connection) Read(ctx context.Context, on forge.Ref) (s Subject, err error) {
	var item forge.Item
	var run Run
	if !on.Pull || c.Forge == nil {
		item, err = c.Issue(ctx, on.Key)
	} else if s.Pull, err = c.Forge.Pull(ctx, on.Key); err == nil {
		item = s.Pull.Item
		run, err = c.RunOf(ctx, s.Pull.Commit)
	}
	if err != nil {
		return s, err
	}
	if item.Pull && !on.Pull {
		return c.Read(ctx, item.Ref)
	}
	heard, err := c.Heard(ctx, item.Ref, item.Author)
	s.Link, s.Title = Link{c.Place, item.Ref, item.URL}, text.Shorten(text.Line(item.Title), 120)
	words := item.Title + "\n" + text.Dotted("By "+item.Author, strings.Join(item.Labels, ", ")) + "\n\n" + item.Body + "\n\n" + Transcript(heard)
	for _, said := range heard {
		s.Heard = append(s.Heard, said.ID)
	}
	for _, check := range run {
		words += fmt.Sprintf("The check %s: %s\n", check.Name, check.Result)
	}
	if s.Pull.Conflicts {
		words += "It conflicts with its base.\n"
	}
	s.Brief = Untrusted(map[bool]string{false: "The issue ", true: "The pull request "}[item.Pull]+text.Line(item.URL), words)
	return s, err
}
