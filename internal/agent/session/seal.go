package session

import (
	"bytes"
	"encoding/json"

	"reeve/internal/guard/secret"
	"reeve/internal/platform/model"
)

// sealed returns the event for a model's answer. The ledger masks whatever has the
// shape of a key, but the example key in a test that the model wrote must reach
// the file, and its provider must get its own words back, signatures and all.
func sealed(r model.Response, masker *secret.Masker) (AssistantMessage, error) {
	m := AssistantMessage{Message: r.Message, Stop: r.Stop}
	var written bytes.Buffer
	encoder := json.NewEncoder(&written)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(r.Message)
	if kept := masker.MaskJSON(written.Bytes(), true); err == nil && !bytes.Equal(kept, masker.MaskJSON(kept, false)) {
		m.Sealed, err = masker.Seal(kept)
	}
	return m, err
}

// AsWritten returns the message with only the known secrets masked. Without the
// key that sealed it, that is the message as the ledger shows it.
func (m AssistantMessage) AsWritten(masker *secret.Masker) model.Message {
	if m.Sealed == "" {
		return m.Message
	}
	var written model.Message
	if data, err := masker.Unseal(m.Sealed); err != nil || json.Unmarshal(data, &written) != nil {
		return m.Message
	}
	return written
}
