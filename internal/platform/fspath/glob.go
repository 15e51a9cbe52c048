package fspath

import "strings"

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
