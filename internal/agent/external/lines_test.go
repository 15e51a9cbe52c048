package external

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func TestALineOverTheLimitIsAnError(t *testing.T) {
	_, err := newLineReader(strings.NewReader(strings.Repeat("x", 2<<20)+"\n"), 1<<20).next()
	if err == nil || !strings.Contains(err.Error(), "1 MiB") {
		t.Fatalf("got %v", err)
	}
}

// Whatever an agent prints, the message on the next line still arrives.
func FuzzNoiseNeverCostsAMessage(f *testing.F) {
	for _, seed := range []string{"", "log", `{"id":1}`, `{"jsonrpc":"2.0"`, "\xff\r", `x{"jsonrpc":"2.0","id":null}`, "[1]\nnull"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, noise string) {
		r := newLineReader(strings.NewReader(noise+"\n"+`{"jsonrpc":"2.0","method":"last"}`+"\r\n"), MaxLine)
		var last message
		for {
			m, err := r.next()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil || m.Version != "2.0" {
				t.Fatalf("got %+v, %v", m, err)
			}
			last = m
		}
		if last.Method != "last" {
			t.Fatalf("the last message is %+v", last)
		}
	})
}
