package fspath

import (
	"fmt"
	"strings"
)

// maxAlternatives bounds what a glob's braces multiply out to, since each alternative is tried on each file.
const maxAlternatives = 1024

// CheckGlob refuses a glob that would take too long to match.
func CheckGlob(glob string) error {
	if len(glob) > MaxLength {
		return fmt.Errorf("the glob is too long, at over %d bytes; split it up", MaxLength)
	}
	alternatives := 1
	for _, group := range strings.Split(glob, "{")[1:] {
		if alternatives *= 1 + strings.Count(group, ","); alternatives > maxAlternatives {
			return fmt.Errorf("the glob has too many alternatives, at over %d; split it up", maxAlternatives)
		}
	}
	return nil
}

// EscapeGlob returns the glob that matches just this path.
func EscapeGlob(path string) string {
	var b strings.Builder
	for i := range len(path) {
		if strings.IndexByte(`\*?[]{}`, path[i]) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(path[i])
	}
	return b.String()
}

// SplitGlob returns the plain names that a glob starts with, and the rest.
func SplitGlob(glob string) (base, rest string) {
	var plain []byte
	baseEnd, restStart := 0, 0
	for i := 0; i < len(glob); i++ {
		switch c := glob[i]; {
		case c == '\\' && i+1 < len(glob):
			i++
		case c == '/':
			// The root's slash is its name.
			baseEnd, restStart = max(len(plain), 1), i+1
		case strings.IndexByte("*?[{", c) >= 0:
			return string(plain[:baseEnd]), glob[restStart:]
		}
		plain = append(plain, glob[i])
	}
	return string(plain), ""
}
