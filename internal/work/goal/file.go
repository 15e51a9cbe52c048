package goal

import (
	"bytes"
	"strings"

	"go.yaml.in/yaml/v3"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/shape"
)

// maxFile is the size in bytes of the longest text of a plan.
const maxFile = 4 * shape.MaxValue

// ReadFile reads a plan as a person writes one, in YAML or JSON. It does not check it.
func ReadFile(name, source string) (p Plan, err error) {
	switch source = strings.TrimPrefix(source, "\ufeff"); {
	case len(source) > maxFile:
		return p, hint.TooLarge.Refusef("%s is longer than %d KiB", name, maxFile>>10)
	case strings.HasPrefix(strings.TrimSpace(source), "{"):
		p, err = Read([]byte(source))
		return p, hint.Invalid(err)
	}
	_, err = config.Decode(name, source, &p)
	return p, err
}

// YAML returns the plan as a file that ReadFile reads.
func (p Plan) YAML() string {
	var b bytes.Buffer
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	_, _ = encoder.Encode(p), encoder.Close() // Its types can't fail.
	return b.String()
}
