package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// indexAfter returns a store over a new repository in which a script has run.
func indexAfter(t testing.TB, format, script string) Store {
	dir := t.TempDir()
	cmd := exec.Command("sh", "-ec", `git init -q --object-format=`+format+`; mkdir d; touch a 12345678 d/é "d/x y"; chmod +x a; ln -s a l; git add .;`+script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return Store{Dir: filepath.Join(dir, ".git"), WorkTree: dir}
}

func TestIndexIsReadAsGitReadsItOrNotAtAll(t *testing.T) {
	for script, readable := range map[string]bool{
		"git write-tree >tree":                       true,
		"git write-tree; echo x >d/é; git add d":     true,
		"touch n; git add -N n; git write-tree":      true,
		"git update-index --skip-worktree 12345678":  true,
		"git update-index --index-version=4":         false,
		"git update-index --split-index":             false,
		"echo x >>.git/index":                        false,
		"git rm -qr --cached .; git write-tree>tree": true,
	} {
		for _, format := range []string{"sha1", "sha256"} {
			s := indexAfter(t, format, script)
			got, ok := s.readIndex("index")
			want, _ := listEntries(t.Context(), s.work())
			tree, _ := os.ReadFile(filepath.Join(s.WorkTree, "tree"))
			if ok != readable || ok && (!slices.Equal(got.entries, want) || got.tree != strings.TrimSpace(string(tree))) {
				t.Errorf("%s, %s: got %v, %v; want %v and the tree %q", format, script, got, ok, want, tree)
			}
		}
	}
}

func FuzzIndexNeverGivesAnEntryWithoutAPath(f *testing.F) {
	data, err := os.ReadFile(indexAfter(f, "sha1", "git update-index --skip-worktree a; git write-tree").path("index"))
	if err != nil {
		f.Fatal(err)
	}
	body, idSize := checked(data)
	f.Add(body)
	f.Fuzz(func(t *testing.T, body []byte) {
		index, _ := parseIndex(body, idSize, 0)
		if slices.ContainsFunc(index.entries, func(e Entry) bool { return e.Path == "" || !isID(e.ID) }) {
			t.Errorf("got %q", index.entries)
		}
	})
}

func FuzzACommitNamesOnlyWhatItsHeaderDoes(f *testing.F) {
	id := strings.Repeat("a", 40)
	f.Add("tree "+id+"\nparent "+id+"\nparent -x\ngpgsig a\n parent "+id+"\nauthor A <a@b> 1 +0000", "parent "+id)
	f.Fuzz(func(t *testing.T, header, message string) {
		c, bare := parseCommit(header+"\n\n"+message), parseCommit(header)
		if c.Tree != bare.Tree || !slices.Equal(c.Parents, bare.Parents) || !strings.HasSuffix(c.Message, message) ||
			slices.ContainsFunc(c.Parents, func(id string) bool { return !isID(id) }) {
			t.Errorf("read as %+v", c)
		}
	})
}
