package text

import "strings"

// Nearest returns the choice that word is most likely a misspelling of, or ""
// if none is close.
func Nearest(word string, choices []string) string {
	word = strings.ToLower(Head(word, 100))
	best, least := "", max(2, len(word)/3)+1
	for _, choice := range choices {
		if d := distance(word, strings.ToLower(choice)); d < least && d < len(choice) {
			best, least = choice, d
		}
	}
	return best
}

// distance is the Levenshtein distance, in bytes.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
