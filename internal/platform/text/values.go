package text

import "fmt"

// MaxValues bounds the values of one message in JSON. A bound on its size is not enough: two
// bytes of it can take hundreds once they are decoded.
const MaxValues = 500_000

// CheckValues refuses JSON that holds more than MaxValues. Its error follows the document's name.
func CheckValues[T string | []byte](json T) error {
	if len(json) <= MaxValues {
		return nil
	}
	values, quoted := 0, false
	for i := 0; i < len(json) && values <= MaxValues; i++ {
		switch c := json[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case !quoted && (c == ',' || c == '[' || c == '{'):
			values++
		}
	}
	if values > MaxValues {
		return fmt.Errorf("holds more than %d values", MaxValues)
	}
	return nil
}
