package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"reeve/internal/platform/text"
)

// keptEnd is how many bytes are kept of each end of a command's output.
const keptEnd = 2 << 20

// Output is what a command printed, on stdout and stderr together. Of a long
// output it holds the first and the last 2 MiB.
type Output struct {
	head, tail []byte
	size       int64
}

// Size counts all the bytes that were printed.
func (o Output) Size() int64 { return o.size }

// Bytes returns all that was kept, raw, with a line that marks any gap.
func (o Output) Bytes() []byte {
	var gap []byte
	if lost := o.size - int64(len(o.head)+len(o.tail)); lost > 0 {
		gap = []byte(gapLine(lost))
	}
	return slices.Concat(o.head, gap, o.tail)
}

// Fits reports whether Text(limit) leaves nothing out.
func (o Output) Fits(limit int) bool {
	_, whole := o.whole(limit)
	return whole
}

// Text returns the output cleaned of escapes and invalid UTF-8. If that is over
// limit bytes, it keeps half from each end, with a line that marks the gap.
func (o Output) Text(limit int) string {
	s, whole := o.whole(limit)
	if whole {
		return s
	}
	head, tail := text.Head(s, limit/2), text.Tail(s, limit/2)
	// Whole lines read better, unless they cost most of the room.
	if i := strings.LastIndexByte(head, '\n'); i > len(head)/2 {
		head = head[:i]
	}
	if i := strings.IndexByte(tail, '\n'); i >= 0 && i < len(tail)/2 {
		tail = tail[i+1:]
	}
	return head + gapLine(max(o.size, int64(len(s)))-int64(len(head)+len(tail))) + tail
}

func (o Output) whole(limit int) (string, bool) {
	s := text.Clean(string(o.Bytes()))
	return s, len(s) <= limit && o.size <= 2*keptEnd
}

func gapLine(size int64) string { return fmt.Sprintf("\n[… %d bytes left out …]\n", size) }

// A collector gathers an Output as it is printed.
type collector struct {
	printed chan struct{} // holds a value while there is output
	seenBy  func([]byte)  // if set

	mu         sync.Mutex
	out        Output // its tail is a ring once full
	oldest     int    // where that ring starts
	discarding bool
	see        func([]byte)
}

func (c *collector) tap(see func([]byte)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.see = see; c.out.size > 0 {
		see(slices.Concat(c.out.head, c.out.tail[c.oldest:], c.out.tail[:c.oldest]))
	}
}

func (c *collector) ended() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.see != nil {
		c.see(nil)
	}
}

func (c *collector) add(data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.discarding || len(data) == 0 {
		return
	}
	if c.out.size += int64(len(data)); c.see != nil {
		c.see(data)
	}
	for _, end := range []*[]byte{&c.out.head, &c.out.tail} {
		n := min(len(data), keptEnd-len(*end))
		*end, data = append(*end, data[:n]...), data[n:]
	}
	for len(data) > 0 {
		n := copy(c.out.tail[c.oldest:], data)
		c.oldest, data = (c.oldest+n)%keptEnd, data[n:]
	}
	select {
	case c.printed <- struct{}{}:
	default:
	}
}

func (c *collector) Write(data []byte) (int, error) {
	if c.add(data); c.seenBy != nil && len(data) > 0 {
		c.seenBy(data)
	}
	return len(data), nil
}

// Close lets a collector stand where a filter may. It holds nothing back.
func (*collector) Close() error { return nil }

func (c *collector) take() Output {
	c.mu.Lock()
	defer c.mu.Unlock()
	out := c.out
	out.tail = slices.Concat(out.tail[c.oldest:], out.tail[:c.oldest])
	c.out, c.oldest = Output{}, 0
	select {
	case <-c.printed:
	default:
	}
	return out
}

func (c *collector) discard() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out, c.oldest, c.discarding = Output{}, 0, true
}

type seenKey struct{}

// Seen returns a context whose commands pass what they print to see, once it is filtered.
// That leaves out a program whose Stdout is a channel of its own. See must be quick, and keep none of the bytes.
func Seen(ctx context.Context, see func([]byte)) context.Context {
	return context.WithValue(ctx, seenKey{}, see)
}

// SeenAs returns ctx, with its commands seen by whoever sees those of other.
func SeenAs(ctx, other context.Context) context.Context {
	return context.WithValue(ctx, seenKey{}, other.Value(seenKey{}))
}
