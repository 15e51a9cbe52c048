package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheAdviceOnForbiddenNamespacesFitsTheSystem(t *testing.T) {
	const appArmor = "proc/sys/kernel/apparmor_restrict_unprivileged_userns"
	for name, c := range map[string]struct {
		files         map[string]string
		cluster, want string
	}{
		"Ubuntu 24.04":       {map[string]string{appArmor: "1\n"}, "", "give /usr/bin/bwrap a profile"},
		"AppArmor at ease":   {map[string]string{appArmor: "0\n"}, "", "user.max_user_namespaces"},
		"Docker on Ubuntu":   {map[string]string{appArmor: "1\n", ".dockerenv": ""}, "", "--security-opt seccomp=unconfined"},
		"Podman":             {map[string]string{"run/.containerenv": ""}, "", "--security-opt seccomp=unconfined"},
		"Kubernetes":         {nil, "cluster.example", "This container forbids"},
		"a kernel's setting": {nil, "", "user.max_user_namespaces"},
	} {
		root := t.TempDir()
		t.Setenv("KUBERNETES_SERVICE_HOST", c.cluster)
		for path, content := range c.files {
			must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o700))
			must(t, os.WriteFile(filepath.Join(root, path), []byte(content), 0o600))
		}
		if got := bubblewrapFix(root); !strings.Contains(got, c.want) {
			t.Errorf("%s: %s", name, got)
		}
	}
}
