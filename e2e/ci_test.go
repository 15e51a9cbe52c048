//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// A ciJob has what a runner gives a job: a clone with a remote, and reeve. Its model is scripted.
type ciJob struct {
	*testing.T
	top string
	env []string
}

func newCIJob(t *testing.T) ciJob {
	t.Parallel()
	j := ciJob{T: t, top: t.TempDir()}
	j.env = []string{"PATH=" + j.top + ":" + os.Getenv("PATH"), "HOME=" + j.top, "REEVE_HOME=" + j.top + "/home", "REEVE_KEYCHAIN=off", "REEVE_MODEL=scripted/" + j.top + "/model.yaml"}
	j.must(`ln -s "` + os.Getenv(binaryVariable) + `" reeve
		echo '[{calls: [{name: write, arguments: {path: made, content: x}}]}, {text: Done.}]' > model.yaml
		git init -q --bare -b main project.git && git -C project.git config receive.advertisePushOptions true
		git clone -q project.git work 2>/dev/null && cd work && git checkout -qb main
		echo 'module m' > go.mod && echo 'package m' > m.go && git add -A && git -c user.name=P -c user.email=p@example.com commit -qm start && git push -q origin main`)
	return j
}

func (j ciJob) bash(script string, env ...string) (string, error) {
	cmd := exec.CommandContext(j.Context(), "bash", "-eo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = j.top, slices.Concat(j.env, env)
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func (j ciJob) must(script string, env ...string) string {
	j.Helper()
	out, err := j.bash(script, env...)
	if err != nil {
		j.Fatalf("%v\n%s", err, out)
	}
	return out
}

func (j ciJob) read(file string, into any) {
	data, err := os.ReadFile(filepath.Join("..", file))
	if err == nil {
		err = yaml.Unmarshal(data, into)
	}
	if err != nil {
		j.Fatal(err)
	}
}

func TestTheGitHubActionGivesAVerifiedBranchOrFails(t *testing.T) {
	j := newCIJob(t)
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}
	j.read("action.yml", &action)
	step := action.Runs.Steps[len(action.Runs.Steps)-1]
	run := func(verify string) (outputs string, err error) {
		given := map[string]string{"prompt": `Make it "$(touch owned)"`, "verify": verify, "arguments": "--attempts=1\n"}
		env := []string{"RUNNER_TEMP=" + j.top, "GITHUB_OUTPUT=" + j.top + "/output", "GITHUB_STEP_SUMMARY=" + j.top + "/summary"}
		for name, value := range step.Env {
			input := regexp.MustCompile(`inputs\.([\w-]+)`).FindStringSubmatch(value)[1]
			if value, ok := given[input]; ok {
				env = append(env, name+"="+value)
			} else {
				env = append(env, name+"="+action.Inputs[input].Default)
			}
		}
		log, err := j.bash(": > output; cd work\n"+step.Run, env...)
		return j.must("cat output") + "\n" + log, err
	}
	outputs, err := run("test -f made\r\n\r\ntest ! -f owned\r\n")
	branch := regexp.MustCompile(`(?m)^branch=(.+)$`).FindStringSubmatch(outputs)
	if err != nil || !strings.Contains(outputs, "outcome=verified") || j.must("git -C work show "+branch[1]+":made; git -C work status --short") != "x" {
		t.Fatalf("%v\n%s", err, outputs)
	}
	for verify, want := range map[string]string{"true\nfalse": "outcome=unverified", "\n": "verify is empty"} {
		if outputs, err := run(verify); err == nil || !strings.Contains(outputs, want) {
			t.Errorf("with %q: %v\n%s", verify, err, outputs)
		}
	}
}

func TestTheGitLabJobPushesAVerifiedBranch(t *testing.T) {
	j := newCIJob(t)
	var pipeline struct{ Reeve struct{ Script []string } }
	j.read("examples/ci/gitlab-ci.yml", &pipeline)
	j.must("cd work\n"+strings.Join(pipeline.Reeve.Script, "\n"), "PROMPT=Make it", "CI_PROJECT_URL="+j.top+"/project", "CI_COMMIT_REF_NAME=main", "CI_PIPELINE_ID=7", "PUSH_TOKEN=dummy")
	if got := j.must("git -C project.git show reeve/make-it-7:made"); got != "x" {
		t.Errorf("the branch has %q", got)
	}
}
