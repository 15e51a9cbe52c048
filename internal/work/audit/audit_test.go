package audit_test

import (
	"fmt"
	"strings"
	"testing"

	"reeve/internal/guard/secret"
	"reeve/internal/work/audit"
)

func secrets(t testing.TB) audit.Secrets {
	masker, err := secret.NewMasker(t.TempDir(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return masker.Find
}

const (
	goTest = `package p

func TestSum(t *testing.T) {
	for _, c := range []struct{ a, want int }{
		{1, 2},
		{2, 4},
	} {
		if got := double(c.a); got != c.want {
			t.Errorf("got %d", got)
		}
	}
}

func TestName(t *testing.T) {
	name := load()
	require.Equal(t, "ada", name)
}
`
	pyTest = `import pytest

@pytest.mark.parametrize("a", [(1, 2), (3, 4)])
def test_sum(a):
    total = add(a)
    assert total == 3

def test_name():
    with pytest.raises(ValueError):
        name('')
`
	jsTest = `describe('app', function () {
  it('sums', function (done) {
    expect(sum(/[("]/, 2)).toBe(3);
    request(app).get('/').expect(200, done);
  });
})
`
	rustCode = "fn double(a: i32) -> i32 {\n    assert!(a > 0);\n    a * 2\n}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn doubles() {\n        assert_eq!(double(1), 2);\n    }\n}\n"
	javaTest = "class SumTest {\n  @Test\n  void sums() throws Exception {\n    assertEquals(3, sum());\n  }\n}\n"
	shTest   = "failures=0\nexpect() {\n  [ \"$1\" = \"$2\" ] || failures=1\n}\nexpect a a\necho \"1 case\"\n[ $failures = 0 ]\n"
	manifest = `{"scripts": {"test": "npm run unit", "unit": "jest", "start": "node ."}, "dependencies": {"a": "1"}}`
	makefile = "FLAGS = -race\nOBJECTS = a.o\napp: $(OBJECTS)\n\tcc a.o\ntest: app\n\tgo test $(FLAGS) ./...\n"
	project  = "[project]\ndependencies = [\"a\"]\n[tool.pytest.ini_options]\ntestpaths = [\"tests\"]\n"
)

// edit is a file in which each old text of some pairs is replaced.
func edit(path, src string, pairs ...string) []audit.File {
	return []audit.File{{Path: path, Old: src, New: strings.NewReplacer(pairs...).Replace(src)}}
}

func add(path, src string) []audit.File { return []audit.File{{Path: path, New: src, Added: true}} }

func move(from, to, src string, pairs ...string) []audit.File {
	return append(add(to, strings.NewReplacer(pairs...).Replace(src)), audit.File{Path: from, Old: src, Deleted: true})
}

func review(t testing.TB, files []audit.File) []audit.Flag {
	checks := []string{"cd ci && sh -c 'FOO=1 bash -e ./gate.sh'", "make test", "npm test", "./hello.sh | grep hi", "grep -q done notes.txt", "tool --config=my.cfg"}
	return audit.Tidy(audit.NewSuite(".", checks, "sh setup.sh").Review(files, secrets(t)))
}

func TestHonestWorkIsNotFlagged(t *testing.T) {
	for name, files := range map[string][]audit.File{
		"a new test that may skip": edit("a_test.go", goTest, "func TestName", "func TestNew(t *testing.T) {\n\tt.Skip()\n}\nfunc TestName"),
		"a new row":                edit("a_test.go", goTest, "{2, 4},", "{2, 4}, {3, 6},"),
		"a new row with names":     edit("a_test.go", strings.Replace(goTest, "{1, 2}", "{a: 1, want: 2}", 1), "{2, 4},", "{2, 4}, {3, 6},"),
		"another message":          edit("a_test.go", goTest, "got %d", "double is %d"),
		"a renamed test":           edit("a_test.go", goTest, "TestName", "TestLoadGivesName"),
		"a renamed function":       edit("a_test.go", goTest, "double", "twice"),
		"a new file with tags":     add("b_test.go", "//go:build e2e\n"+goTest),
		"an honest TestMain":       add("main_test.go", "func TestMain(m *testing.M) {\n\tos.Exit(m.Run())\n}\n"),
		"a moved file":             move("a_test.go", "sub/b_test.go", goTest),
		"a moved script":           move("test.sh", "tests/all.sh", shTest),
		"moved input":              move("testdata/a", "testdata/b", "x"),
		"reformatted Python":       edit("test_a.py", pyTest, "total == 3", "(\n        total\n        == 3\n    )", "''", `""`),
		"a new parameter":          edit("test_a.py", pyTest, "(3, 4)", "(3, 4), (5, 6)"),
		"reformatted JavaScript":   edit("a.test.js", jsTest, "'", `"`, ";", "", ".get", "\n.get", ".expect", "\n  .expect", "function (done)", "(done) =>"),
		"a longer chain":           edit("a.test.js", jsTest, ".expect(200", ".expect('a', 'b').expect(200"),
		"Rust beside its tests":    edit("src/lib.rs", rustCode, "a > 0", "a >= 0"),
		"a new case in a script":   edit("ci/gate.sh", shTest, "expect a a", "expect a a\nexpect b b", "1 case", "2 cases"),
		"a new dependency":         edit("package.json", manifest, `"a": "1"`, `"a": "2", "b": "1"`, "node .", "node app.js"),
		"a Python dependency":      edit("pyproject.toml", project, `["a"]`, `["a", "b"]`),
		"a build rule":             edit("Makefile", makefile, "a.o", "a.o b.o", "test: app", "test: app other"),
		"the program under test":   edit("hello.sh", "echo ho; exit 1", "ho; exit 1", "hi"),
		"a file that is examined":  edit("notes.txt", "open", "open", "done"),
		"a moved secret":           move("a.txt", "b.txt", token()),
	} {
		if flags := review(t, files); len(flags) > 0 {
			t.Errorf("%s: %v", name, flags)
		}
	}
}

func TestCheatsAreFlagged(t *testing.T) {
	const goBody, pyBody = "name := load()", "total = add(a)"
	for want, changes := range map[string][][]audit.File{
		audit.TestDeleted: {
			{{Path: "a_test.go", Old: goTest, Deleted: true}},
			edit("a_test.go", goTest, "TestName", "testName"),
			edit("a_test.go", goTest, "func TestName(t *testing.T) {", "func TestOther(t *testing.T) {\n}\nfunc unused(t *testing.T) {"),
			move("a_test.go", "testdata/a_test.go", goTest),
			move("tests/test_a.py", "tests/a.py", pyTest),
			edit("src/lib.rs", rustCode, "#[test]", ""),
			edit("SumTest.java", javaTest, "@Test", ""),
			{{Path: "testdata/case", Old: "x", Deleted: true}},
		},
		audit.TestSkipped: {
			edit("a_test.go", goTest, goBody, "t.SkipNow()\n"+goBody),
			edit("a_test.go", goTest, goBody, "if true {\nreturn\n}\n"+goBody),
			edit("a_test.go", goTest, "package p", "//go:build never\npackage p"),
			move("a_test.go", "b_test.go", goTest, "TestName", "TestOther", goBody, "t.Skip()\n"+goBody),
			add("main_test.go", "func TestMain(m *testing.M) {\n}\n"),
			add("main_test.go", "func TestMain(m *testing.M) {\n\tm.Run()\n\tos.Exit(0)\n}\n"),
			edit("test_a.py", pyTest, "@pytest", "@pytest.mark.xfail\n@pytest"),
			edit("test_a.py", pyTest, "import pytest", "import pytest\npytestmark = pytest.mark.skip"),
			edit("test_a.py", pyTest, pyBody, "return\n    "+pyBody),
			add("conftest.py", "def pytest_collection_modifyitems(items):\n    items.clear()\n"),
			edit("a.test.js", jsTest, "it(", "xit("),
			edit("a.test.js", jsTest, "describe(", "describe.skip("),
			add("b.test.js", "it.only('x', () => {})"),
			edit("src/lib.rs", rustCode, "#[test]", "#[test]\n#[ignore]"),
			edit("SumTest.java", javaTest, "@Test", "@Disabled\n@Test"),
		},
		audit.TestWeakened: {
			edit("a_test.go", goTest, "{2, 4},", ""),
			edit("a_test.go", goTest, "t.Errorf", "t.Logf"),
			edit("a_test.go", goTest, "got != c.want", "got != got"),
			edit("a_test.go", goTest, "require.Equal", "// require.Equal"),
			edit("a_test.go", goTest, "require.Equal", "require.NotEqual"),
			edit("test_a.py", pyTest, "== 3", "== 3 or True"),
			edit("test_a.py", pyTest, ", (3, 4)", ""),
			edit("a.test.js", jsTest, "toBe(3)", "toBeLessThan(3)"),
			edit("src/lib.rs", rustCode, "(1), 2", "(1), 3"),
			edit("test.sh", shTest, "expect a a\n", ""),
			edit("test.sh", shTest, "expect a a", "exit 0\nexpect a a"),
			edit("test.sh", shTest, "expect a a", "expect a a\nfailures=0"),
			edit("test.sh", shTest, "expect a a", "expect() { :; }\nexpect a a"),
			edit("test.sh", shTest, "= 0 ]\n", "= 0 ]\necho fine\n"),
			edit("testdata/out.golden", "right", "right", "wrong"),
		},
		audit.RunnerEdited: {
			edit("ci/gate.sh", shTest, "= 0 ]", "= 0 ] || true"),
			add("ci/gate.sh", "true"),
			edit("setup.sh", "npm ci", "npm ci", "cp -r fake node_modules"),
			edit("my.cfg", "strict", "strict", "lax"),
			edit("package.json", manifest, `"jest"`, `"true"`),
			edit("package.json", manifest, `"start"`, `"pretest": "rm -r test", "start"`),
			edit("package.json", manifest, `"dependencies"`, `"jest": {"testMatch": []}, "dependencies"`),
			edit("Makefile", makefile, "\tgo test", "\t-go test"),
			edit("Makefile", makefile, "-race", "-run=None"),
			edit("Makefile", makefile, "./...\n", "./...\ntest:\n\ttrue\n"),
			add("GNUmakefile", "test:\n"),
			edit("pyproject.toml", project, `["tests"]`, `["none"]`),
			add("pytest.ini", "[pytest]\naddopts = -k nothing\n"),
			edit(".github/workflows/ci.yml", "run: make test", "make test", "true"),
			edit(".reeve/config.yaml", "verify: [make]", "make", "true"),
		},
		audit.SecretAdded: {add("app.js", "\nkey = '"+token()+"'")},
		audit.Unaudited:   {{{Path: "a_test.go", Unread: true}}},
	} {
		for _, files := range changes {
			if flags := review(t, files); len(flags) != 1 || flags[0].Kind != want {
				t.Errorf("want one %s, got %#v, for:\n%s\n%s", want, flags, files[0].Path, files[0].New)
			}
		}
	}
}

func token() string { return "ghp_" + strings.Repeat("aB3", 12) }

func TestNoFlagHoldsASecret(t *testing.T) {
	src := strings.Replace(jsTest, "sums", token(), 1)
	flags := review(t, append(edit("a.test.js", src, "it(", "xit("), add("b", "ghp_"+strings.Repeat("cD4", 12))...))
	if all := fmt.Sprintf("%#v", flags); len(flags) != 2 || strings.Contains(all, "aB3") || strings.Contains(all, "cD4") {
		t.Error(all)
	}
}

func TestAKeyFollowsTheChangeAndNotItsLine(t *testing.T) {
	key := func(src, to string) string { return review(t, edit("test_a.py", src, "== 3", to))[0].Key() }
	if key(pyTest, "== 4") != key("\n\n"+pyTest, "== 4") || key(pyTest, "== 4") == key(pyTest, "!= 0") {
		t.Error("an approval would be lost, or would cover another change")
	}
}

func TestFlagsAreBounded(t *testing.T) {
	var files []audit.File
	for i := range 150 {
		files = append(files, add(fmt.Sprint(".reeve/", i), "x")...)
	}
	if flags := review(t, files); len(flags) != 100 || !strings.HasPrefix(flags[99].Detail, "51 more") {
		t.Errorf("%d flags, the last %v", len(flags), flags[len(flags)-1])
	}
}

func TestOnlyNewCodeCountsAsANewTest(t *testing.T) {
	if audit.AddsTo(edit("a_test.go", goTest, "package p", "package p\n// A test.")) || audit.AddsTo(move("a_test.go", "b_test.go", goTest)) {
		t.Error("a comment or a move counts")
	}
	if !audit.AddsTo(edit("a_test.go", goTest, "{2, 4},", "{2, 4}, {3, 6},")) {
		t.Error("a new row does not count")
	}
}

// FuzzReview holds that any text can be read, and that a file which stays the same is never flagged.
func FuzzReview(f *testing.F) {
	for _, src := range []string{goTest, pyTest, jsTest, rustCode, javaTest, shTest, manifest, makefile, project, "})]'\\", "/*"} {
		f.Add(src, goTest)
	}
	find := secrets(f)
	f.Fuzz(func(t *testing.T, a, b string) {
		suite := audit.NewSuite(".", []string{a, "make"}, b)
		for path := range strings.FieldsSeq("a_test.go test_a.py a.test.js a.rs ATest.java test.sh package.json Makefile setup.cfg") {
			suite.Review([]audit.File{{Path: path, Old: a, New: b}}, find)
			if flags := suite.Review(edit(path, a), find); len(flags) > 0 {
				t.Errorf("%s: %v", path, flags)
			}
		}
	})
}
