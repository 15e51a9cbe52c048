package op

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/url"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/config"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/upkeep"
	"reeve/internal/work/verify"
)

// A bundle names the failures among the latest sessions, each in at most maxReason bytes.
const latestSessions, maxReason = 200, 2 << 10

// BundleInput says what a bundle holds beyond the usual.
type BundleInput struct {
	Session string `json:"session,omitempty" value:"ID" doc:"add this session's ledger, which holds its prompts and code"`
	DoctorInput
}

// Bundle gathers what a report of a fault needs, with every secret masked. Like
// Doctor, it works on a node whose store did not open.
func Bundle() Op[BundleInput, Document] {
	return define((*Node).bundle, Spec{
		Name: "bundle", Summary: "Save what a bug report needs as one file, with secrets masked", Route: "GET /v1/bundle", Scope: access.Admin,
	})
}

func (n *Node) bundle(ctx context.Context, in BundleInput) (Document, error) {
	var s session.Session
	hide, err := n.hider(ctx)
	if err == nil && in.Session != "" {
		if err = in.Unopened; err == nil {
			s, err = session.Find(n.Store.Read(ctx), in.Session)
		}
	}
	return Document{mediaZip, func(w io.Writer) error {
		archive, reports := upkeep.NewArchive(w), n.reports(ctx, in.DoctorInput)
		for _, name := range slices.Sorted(maps.Keys(reports)) {
			file, err := archive.Create(name)
			if err != nil {
				return err
			}
			if err := writeHidden(file, reports[name], "  ", hide); err != nil {
				return err
			}
		}
		if s.ID != "" {
			file, err := archive.Create("session-" + s.ID + ".jsonl")
			if err == nil {
				_, err = n.Store.Read(ctx).Replay(s.ID, 0, func(e store.Event) error { return writeHidden(file, e, "", hide) })
			}
			if err != nil {
				return err
			}
		}
		return archive.Close()
	}}, err
}

// reports returns a bundle's files by name. One that can't be made holds the reason.
func (n *Node) reports(ctx context.Context, in DoctorInput) map[string]any {
	or := func(report any, err error) any {
		if err != nil {
			return map[string]string{"error": err.Error()}
		}
		return report
	}
	system := map[string]any{"time": time.Now().UTC(), "version": Version(), "go": runtime.Version(), "os": runtime.GOOS, "arch": runtime.GOARCH, "cpus": runtime.NumCPU()}
	// The values in force, and not the file, whose comments may hold anything.
	settings, err := n.userSettings()
	reports := map[string]any{"system.json": system, "doctor.json": or(n.doctor(ctx, in)), "settings.json": or(settings.Shown(), err)}
	if in.Unopened == nil {
		system["database_bytes"], system["log_bytes"] = n.Store.Sizes()
		reports["counts.json"], reports["failures.json"] = or(upkeep.Count(n.Store.Read(ctx))), or(failures(n.Store.Read(ctx)))
	}
	return reports
}

// A failedRun is a run that failed, without anything that was said in it.
type failedRun struct {
	Session string    `json:"session"`
	Time    time.Time `json:"time"`
	Model   string    `json:"model"`
	Reason  string    `json:"reason"`
}

func failures(r store.Reader) ([]failedRun, error) {
	all := []failedRun{}
	sessions, err := session.List(r, session.Filter{Shelf: session.Active}, store.Place{}, latestSessions)
	for i := 0; i < len(sessions) && err == nil; i++ {
		var ended verify.RunEnded
		if ended, _, err = store.Last[verify.RunEnded](r, sessions[i].ID); ended.Outcome == session.Failed {
			all = append(all, failedRun{sessions[i].ID, sessions[i].Updated, sessions[i].Model, text.Shorten(ended.Reason, maxReason)})
		}
	}
	return all, err
}

// hider returns what masks JSON more strictly than the ledger is: of the values in
// the settings' headers too, and of every URL's login and query.
func (n *Node) hider(ctx context.Context) (func([]byte) []byte, error) {
	settings, _ := n.userSettings()
	keys, errKeys := n.secrets(ctx, settings)
	inSettings, err := secret.NewMasker(n.Home.Data, secretsOf(settings))
	login, query := regexp.MustCompile(`(://)[^/\s"\\]*@`), regexp.MustCompile(`(://[^\s"\\?]*\?)[^\s"\\]+`)
	return func(data []byte) []byte {
		data = inSettings.MaskJSON(keys.masker.MaskJSON(data, false), true)
		return query.ReplaceAll(login.ReplaceAll(data, []byte("${1}hidden@")), []byte("${1}hidden"))
	}, cmp.Or(errKeys, err)
}

// secretsOf lists the values in settings that may be keys.
func secretsOf(settings config.Settings) (values []string) {
	for _, p := range settings.Providers {
		for _, tuning := range append(slices.Collect(maps.Values(p.Models)), p.Tuning) {
			for _, value := range tuning.Headers {
				values = append(values, value, value[strings.LastIndexByte(value, ' ')+1:])
			}
		}
		if u, err := url.Parse(p.BaseURL); err == nil {
			password, _ := u.User.Password()
			values = append(values, cmp.Or(password, u.User.Username()))
			values = append(values, slices.Concat(slices.Collect(maps.Values(u.Query()))...)...)
		}
	}
	// A short one is no key, and would mask ordinary words.
	return slices.DeleteFunc(values, func(value string) bool { return len(value) < 8 })
}

func writeHidden(w io.Writer, value any, indent string, hide func([]byte) []byte) error {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := w.Write(hide(b.Bytes()))
	return err
}
