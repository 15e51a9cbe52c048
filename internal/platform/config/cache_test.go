package config_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"reeve/internal/platform/config"
)

// atEachAge runs a test with files that have just been written, and then on a
// clock by which all are old.
func atEachAge(t *testing.T, test func(*testing.T)) {
	t.Run("young", test)
	t.Run("old", func(t *testing.T) { withOldFiles(t, test) })
}

func withOldFiles(t *testing.T, test func(*testing.T)) {
	later := time.Now().Add(time.Hour)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(later))
		test(t)
	})
}

func TestTheCacheSeesEachEditAndAsksForTrustAfresh(t *testing.T) {
	atEachAge(t, func(t *testing.T) {
		home, root := lay(t, sample, "")
		cache := config.NewCache(home, env(), nil)
		for _, edit := range [][2]string{
			{root + "/.reeve/config.yaml", "verify: make\npermissions: {allow: Bash}"},
			{root + "/.claude/settings.json", claudeSettings},
			{root + "/.reeve/agents/reviewer.md", reviewerMarkdown},
			{root + "/.reeve/agents/reviewer.md", reviewerMarkdown + "More."},
			{home.Config + "/agents/mine.yaml", reviewerKeys},
			{home.Config + "/config.yaml", "attempts: 9"},
		} {
			put(t, edit[0], edit[1])
			for _, trusts := range []func(config.Offer) bool{trusting, distrusting, trusting} {
				want, err := config.Load(home, root, env(), trusts)
				must(t, err)
				got, err := cache.Load(root, trusts)
				if diff := cmp.Diff(want, got, cmp.AllowUnexported(config.Definition{})); err != nil || diff != "" {
					t.Fatalf("after %s: %v\n%s", edit[0], err, diff)
				}
			}
		}
	})
}

func TestAnEditThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	home, _ := lay(t, "", "")
	cache := config.NewCache(home, env(), nil)
	for n := 1; n < 10; n++ {
		must(t, os.Chtimes(put(t, home.Config+"/config.yaml", fmt.Sprint("attempts: ", n)), time.Unix(1, 0), time.Unix(1, 0)))
		if s, err := cache.Load("", trusting); err != nil || s.Attempts != n {
			t.Fatalf("got %d, %v, want %d", s.Attempts, err, n)
		}
	}
}

func TestABadFileKeepsItsLastGoodSettingsAndIsReportedOnce(t *testing.T) {
	atEachAge(t, func(t *testing.T) {
		home, root := lay(t, "caps: {max_cost: 5}", "permissions: {deny: Read(.env)}\ncaps: {max_cost: 4}")
		agent := put(t, root+"/.reeve/agents/a.yaml", "permissions: {deny: Bash}\ncaps: {max_cost: 3}")
		var reported []error
		cache := config.NewCache(home, env(), func(err error) { reported = append(reported, err) })
		expect := func(want string, reports int) {
			t.Helper()
			for range 2 {
				s, err := cache.Load(root, trusting)
				must(t, err)
				got := fmt.Sprint(len(s.Rules), len(s.Agents[0].Rules()), s.Caps.MaxCost, s.Agents[0].Agent.Caps.Over(s.Caps).MaxCost)
				if got != want || len(reported) != reports {
					t.Fatalf("got %s, want %s\nreported %v", got, want, reported)
				}
			}
		}
		expect("1 1 4 3", 0)
		put(t, root+"/.reeve/config.yaml", "permissionz: {}")
		put(t, agent, "deny: [")
		expect("1 1 4 3", 2)
		refused(t, reported[0], root+": .reeve/config.yaml:1: ", "Did you mean")

		// The person's own edit counts meanwhile, and bounds what was kept.
		put(t, home.Config+"/config.yaml", "caps: {max_cost: 2}\npermissions: {deny: Net}")
		expect("2 1 2 2", 2)
		_, err := config.NewCache(home, env(), nil).Load(root, trusting)
		refused(t, err, "permissionz")

		put(t, root+"/.reeve/config.yaml", "# Nothing is set.")
		put(t, agent, "description: mended")
		expect("1 0 2 2", 2)
	})
}

func TestALoweredManagedBudgetHoldsAtOnce(t *testing.T) {
	home, _ := lay(t, "budgets: {day: 20}", "")
	managed := put(t, t.TempDir()+"/managed.yaml", "budgets: {day: 50}")
	cache := config.NewCache(home, env("REEVE_MANAGED_CONFIG", managed), nil)
	_, err := cache.Load("", trusting)
	must(t, err)
	put(t, managed, "budgets: {day: 5}")
	if s, err := cache.Load("", trusting); err != nil || s.Budgets.Day != 5 {
		t.Errorf("got %v, %v", s.Budgets, err)
	}
}

func TestUnchangedFilesAreNotReadAgainAndCallersShareThemSafely(t *testing.T) {
	withOldFiles(t, func(t *testing.T) {
		home, root := lay(t, sample+"fallback_models: [a/b, a/c, a/d]", "")
		cache := config.NewCache(home, env(), nil)
		first, err := cache.Load(root, trusting)
		must(t, err)
		var callers sync.WaitGroup
		for i := range 8 {
			callers.Go(func() {
				s, err := cache.Load(root, trusting)
				if err != nil || &s.FallbackModels[0] != &first.FallbackModels[0] || cap(s.FallbackModels) != 3 {
					t.Errorf("read again, or with room to append in place, or %v", err)
				}
				s.Providers["compat"].Headers["X-Team"] = fmt.Sprint(i)
			})
		}
		callers.Wait()
		if s, _ := cache.Load(root, trusting); s.Providers["compat"].Headers["X-Team"] != "Blue" {
			t.Errorf("a caller changed the cache: %v", s.Providers)
		}
	})
}

func TestTheCacheForgetsTheRepositoryThatWasUsedLeastLately(t *testing.T) {
	home, root := lay(t, "attempts: 7", "")
	cache := config.NewCache(home, env(), nil)
	_, err := cache.Load(root, trusting)
	must(t, err)
	put(t, root+"/.reeve/config.yaml", "bad")
	put(t, home.Config+"/config.yaml", "bad")
	for i := range 520 {
		if s, err := cache.Load(fmt.Sprint(root, "/", i), trusting); err != nil || s.Attempts != 7 {
			t.Fatalf("got %d, %v", s.Attempts, err)
		}
	}
	if _, err = cache.Load(root, trusting); err == nil || !strings.HasPrefix(err.Error(), ".reeve/config.yaml") {
		t.Errorf("got %v", err)
	}
}

func TestAFileThatIsEmptiedToBeSavedKeepsItsRules(t *testing.T) {
	home, _ := lay(t, "permissions: {deny: Bash}", "")
	cache := config.NewCache(home, env(), nil)
	rules := func() int {
		s, err := cache.Load("", trusting)
		must(t, err)
		return len(s.Rules)
	}
	// On this clock, every file has only just been written.
	synctest.Test(t, func(t *testing.T) {
		for _, content := range []string{"permissions: {deny: Bash}", "", "permissionz: {}", ""} {
			if put(t, home.Config+"/config.yaml", content); rules() != 1 {
				t.Errorf("the rule is gone after %q", content)
			}
		}
	})
	withOldFiles(t, func(t *testing.T) {
		if rules() != 0 {
			t.Error("a file that stays empty still has its rule")
		}
	})
}
