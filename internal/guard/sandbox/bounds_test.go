package sandbox

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"reeve/internal/platform/fspath"

	"github.com/bmatcuk/doublestar/v4"
)

func TestBoundsJudgePathsThatDoNotExist(t *testing.T) {
	b := Bounds{
		Checkout: "/h/reeve/mine", Home: "/h", Cache: "/h/reeve/cache",
		Read: []string{"/h/reeve/mirror", "/h/.kube"}, Write: []string{"/out", "/h/reeve/mine/.claude"},
		Hide: []string{"/h/reeve/**", "/**/*.pem"}, Protect: []string{"/h/reeve", "/out/{a,b}"},
	}
	t.Setenv("CARGO_HOME", "/rust")
	home := Bounds{Checkout: "/h", Home: "/h"}
	for _, c := range []struct {
		bounds Bounds
		path   string
		want   access
	}{
		{b, "/usr/lib/x", readOnly},
		{b, "/etc/shadow", hidden},
		{b, "/proc/self/environ", hidden},
		{b, "/dev/null", readWrite},
		{b, "relative", hidden},
		{b, "/h/.ssh/id", hidden},
		{b, "/rust/credentials.toml", hidden},
		{b, "/h/.sshd", readOnly},
		{b, "/h/.kube/config", readOnly},
		{b, "/h/reeve/db", hidden},
		{b, "/h/reeve/mine2", hidden},
		{b, "/h/reeve/mine/../db", hidden},
		{b, "/h/reeve/mine/a/b", readWrite},
		{b, "/h/reeve/mine/a.pem/b", hidden},
		{b, "/h/reeve/mine/.git/hooks/x", readOnly},
		{b, "/h/reeve/mine/.claude/x", readOnly},
		{b, "/h/reeve/mine/a/b/.Claude/x", readOnly},
		{b, "/h/reeve/mine/a/.github/hooks/x", readOnly},
		{b, "/h/reeve/mine/a/.github/workflows/x", readWrite},
		{b, "/h/reeve/mine/a/my.envrc", readWrite},
		{b, "/h/reeve/mine/a/HEAD", readWrite},
		{Bounds{Checkout: "/h/.claude/worktrees/w"}, "/h/.claude/worktrees/w/a", readWrite},
		{b, "/h/reeve/mirror/x", readOnly},
		{b, "/h/reeve/mirror/x.pem", hidden},
		{b, "/h/reeve/cache/private/go-mod/x", readOnly},
		{b, "/out/a/x", readOnly},
		{b, "/out/c/x", readWrite},
		{home, "/h/code", readWrite},
		{home, "/h/.zshrc", readOnly},
		{home, "/h/.ssh/authorized_keys", hidden},
	} {
		if read, write := c.bounds.CanRead(c.path), c.bounds.CanWrite(c.path); read != (c.want != hidden) || write != (c.want == readWrite) {
			t.Errorf("%s: read %v, write %v", c.path, read, write)
		}
	}
}

func TestALinkInTheCheckoutOpensNothing(t *testing.T) {
	checkout, other := realPath(t.TempDir()), realPath(t.TempDir())
	if err := os.Symlink(other, checkout+"/out"); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(checkout+"/.git", []byte("gitdir: "+other+"/worktrees/a\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	b := Bounds{Checkout: checkout, Write: []string{checkout + "/out"}}
	if b.CanWrite(other+"/x") || b.CanWrite(other+"/objects/x") {
		t.Error("a link or a .git file opened another folder")
	}
}

func TestSeatbeltProfileOrdersItsRules(t *testing.T) {
	home := realPath(t.TempDir())
	checkout := filepath.Join(home, `reeve/a"b`)
	if err := os.MkdirAll(checkout+"/.git", 0o700); err != nil {
		t.Fatal(err)
	}
	p, err := newPlan(Bounds{Checkout: checkout, Home: home, Read: []string{home}, Hide: []string{home + "/reeve"}}, scratch{fspath.Scratch{Dir: t.TempDir()}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	rest := strings.ReplaceAll(p.seatbeltProfile(), home, "~")
	for _, rule := range []string{
		`(deny default)`,
		`(deny file-read-data file-read-xattr file-write* (subpath "~/.ssh"))`,
		`(deny file-read-data file-read-xattr file-write* (subpath "~/reeve"))`,
		`(allow file-read* file-write* (subpath "~/reeve/a\"b"))`,
		`(deny file-write* (subpath "~/reeve/a\"b/.envrc"))`,
		`(deny file-write* (subpath "~/reeve/a\"b/.git/hooks"))`,
		`(deny file-write-unlink (literal "~/reeve/a\"b/.git"))`,
		`(allow network-outbound (remote ip "localhost:*"))`,
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, rule); !found {
			t.Fatalf("%s is missing or out of order in\n%s", rule, p.seatbeltProfile())
		}
	}
}

func FuzzAnEscapedPathIsAGlobOfItself(f *testing.F) {
	for _, seed := range []string{"a", `a[1]/*/{b,c}?\`, "**"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		path := filepath.Join("/", strings.ToValidUTF8(name, ""))
		fspath.SplitGlob(name)
		if base, rest := fspath.SplitGlob(fspath.EscapeGlob(path)); base != path || rest != "" || !doublestar.MatchUnvalidated(fspath.EscapeGlob(path), path) {
			t.Errorf("%q splits into %q and %q", path, base, rest)
		}
	})
}

func FuzzAQuotedGitValueReadsBack(f *testing.F) {
	for _, seed := range []string{"hooks", `a "b" #c;\`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		gitValue(value)
		quoted := ` "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `" # note`
		if got := gitValue(quoted); got != strings.TrimSpace(value) {
			t.Errorf("%s reads as %q", quoted, got)
		}
	})
}

// A shouter holds everything back until it is closed.
type shouter struct {
	bytes.Buffer
	to io.Writer
}

func (s *shouter) Close() error {
	_, err := s.to.Write(bytes.ToUpper(s.Bytes()))
	return err
}

func TestFilterSeesAllOutputEvenFromChildrenLeftBehind(t *testing.T) {
	box := New(Spec{Filter: func(w io.Writer) io.WriteCloser { return &shouter{to: w} }})
	defer box.Close() //nolint:errcheck // The commands have ended by then.
	dir := t.TempDir()
	p, err := box.Start(t.Context(), Command{Script: "mkfifo go; echo early; (read x <go; echo late) &", Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	exit, _ := p.Wait()
	run(t, box, "echo >"+dir+"/go")
	<-p.Printed()
	if early, late := string(exit.Output.Bytes()), string(p.Take().Bytes()); early != "EARLY\n" || late != "LATE\n" {
		t.Errorf("got %q, then %q", early, late)
	}
}

func TestTimeoutStopsWhileAPersonDecides(t *testing.T) {
	began, looked := time.Now(), make(chan bool)
	box := New(Spec{Paused: func() time.Duration {
		if <-looked {
			return time.Since(began) + time.Second
		}
		return 0
	}})
	defer box.Close() //nolint:errcheck // The command has ended by then.
	p, err := box.Start(t.Context(), Command{Script: "sleep 600", Timeout: time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	for _, deciding := range []bool{false, true, false} {
		select {
		case looked <- deciding:
		case <-p.Done():
			t.Fatal("it timed out while a person was deciding")
		}
	}
	if exit, _ := p.Wait(); !exit.TimedOut {
		t.Error("it did not time out afterwards")
	}
}
