package secret

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strings"
)

// minKnown is the shortest value that is masked. Shorter ones occur by chance.
const minKnown = 8

// formsOf returns each way in which the values are likely to be printed.
// None holds a line end.
func formsOf(values []string) (forms []string) {
	for _, value := range values {
		if value = strings.TrimSpace(value); len(value) < minKnown {
			continue
		}
		forms = append(forms, encodings(value)...)
		for line := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == '\n' || r == '\r' }) {
			line = strings.TrimSpace(line)
			isArmour := strings.HasPrefix(line, "-----") && strings.HasSuffix(line, "-----")
			if len(line) >= minKnown && !isArmour {
				forms = append(forms, line)
			}
		}
	}
	return forms
}

func encodings(value string) []string {
	query := url.QueryEscape(value)
	return []string{
		escapeJSON(value, false), escapeJSON(value, true),
		query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(value),
		base64.StdEncoding.EncodeToString([]byte(value)),
		base64.StdEncoding.EncodeToString([]byte(value + "\n")), // as from echo
		base64.RawStdEncoding.EncodeToString([]byte(value)),
		base64.RawURLEncoding.EncodeToString([]byte(value)),
	}
}

// escapeJSON returns the inside of a JSON string.
func escapeJSON(value string, escapeHTML bool) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(escapeHTML)
	_ = encoder.Encode(value) // A string always encodes.
	return b.String()[1 : b.Len()-len("\"\n")]
}
