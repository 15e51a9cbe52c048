package secret

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEnvironmentWithholdsSecretsAndSockets(t *testing.T) {
	kept := []string{"PATH=/bin", "PWD=/src", "KEYBOARD=us", "TOKENIZERS_PARALLELISM=true", "GIT_AUTHOR_NAME=A", "GIT_CONFIG_KEY_0=a.b",
		"HTTP_PROXY=http://proxy.test:3128", "DEPLOY_TOKEN=passed-0123456789"}
	withheld := []string{"MODEL=plainword", "REEVE_TOKEN=reeve-token", "PASSWORD=password", "my_api_key=abcd1234efgh", "SSH_AUTH_SOCK=/tmp/ssh-1/agent.123",
		"DBUS_SESSION_BUS_ADDRESS=unix:path=/a", "DOCKER_HOST=tcp://h.test", "https_proxy=me:pw@proxy.test:1", "DB=postgres://u:hunter22@h.test/d",
		"OTHER=Bearer " + tokens()[4], "APP_CREDENTIALS=/home/me/2024/creds.json"}
	env, values := Environment(slices.Concat(kept, withheld), []string{"MODEL"}, []string{"DEPLOY_TOKEN", "MODEL", "REEVE_TOKEN"})
	if diff := cmp.Diff(kept, env); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"abcd1234efgh", tokens()[4], "hunter22", "passed-0123456789", "plainword", "reeve-token"}, values); diff != "" {
		t.Error(diff)
	}
}

func TestACollectorsHeadersAreWithheldAndMasked(t *testing.T) {
	const variable = "OTEL_EXPORTER_OTLP_HEADERS"
	env, values := Environment([]string{variable + "=team=blue,authorization=Bearer%20c0llect0rKey"}, nil, []string{variable})
	if len(env) > 0 || !slices.Equal(values, []string{"c0llect0rKey"}) {
		t.Errorf("passed %q, and masked %q", env, values)
	}
}
