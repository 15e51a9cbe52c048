package text

import "bytes"

// Capped is a writer that keeps what it has Room for, and drops the rest. Room is negative once it has dropped any.
type Capped struct {
	Kept bytes.Buffer
	Room int
}

func (c *Capped) Write(p []byte) (int, error) {
	c.Kept.Write(p[:min(len(p), max(c.Room, 0))])
	c.Room -= len(p)
	return len(p), nil
}
