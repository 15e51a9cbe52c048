package text

import (
	"fmt"
	"io"
)

// An Oversize is the error of an input that has passed its limit, which is a whole number of MiB.
type Oversize struct {
	Name  string
	Limit int
}

func (o Oversize) Error() string { return fmt.Sprintf("%s is larger than %d MiB", o.Name, o.Limit>>20) }

// A SizeLimit is a reader that fails with an Oversize, where io.LimitReader would feign the end.
type SizeLimit struct {
	from io.Reader
	over Oversize
	left int
}

// LimitSize bounds an input that messages call name.
func LimitSize(from io.Reader, name string, limit int) *SizeLimit {
	return &SizeLimit{from, Oversize{name, limit}, limit}
}

// Renew starts the count again, for the next of several messages.
func (s *SizeLimit) Renew() { s.left = s.over.Limit }

func (s *SizeLimit) Read(p []byte) (int, error) {
	if s.left < 0 {
		return 0, s.over
	}
	n, err := s.from.Read(p[:min(len(p), s.left+1)])
	if s.left -= n; s.left < 0 {
		err = s.over
	}
	return n, err
}
