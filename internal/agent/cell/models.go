package cell

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"reeve/internal/platform/fspath"
)

// modelsFile is named for the command, so that agents which start the same one share it.
func (s Spec) modelsFile() string {
	return filepath.Join(s.Data, "programs", fmt.Sprintf("models-%.8x.json", digest([]byte(s.Agent.Command))))
}

// KeepModels notes the models that the agent offers, which only starting it can tell.
func (s Spec) KeepModels(models []string) error {
	if err := os.MkdirAll(filepath.Dir(s.modelsFile()), 0o700); err != nil {
		return err
	}
	data, _ := json.Marshal(models) // Strings can always be encoded.
	return fspath.Replace(s.modelsFile(), 0o600, bytes.NewReader(data))
}

// LastModels returns what KeepModels was last given, if anything.
func (s Spec) LastModels() (models []string) {
	if data, err := readBounded(os.OpenFile, s.modelsFile()); err != nil || json.Unmarshal(data, &models) != nil {
		return nil
	}
	return models
}
