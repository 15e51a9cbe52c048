package companion

import (
	"bufio"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/iotest"

	"reeve/internal/platform/text"
)

func FuzzAMessageIsReadWhateverFollowsIt(f *testing.F) {
	f.Add("Content-Length: 2\r\nContent-Type: a\r\n\r\n{}Content-Length: -1\r\n\r\n")
	f.Add("{\"id\": 1, \"error\": null}\x00\x00")
	f.Fuzz(func(t *testing.T, rest string) {
		const first = `{"method":"a"}`
		for framing, start := range map[Framing]string{Headers: fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(first), first), NULs: first + "\x00"} {
			p, in := &Program{framing: framing}, bufio.NewReader(iotest.OneByteReader(strings.NewReader(start+rest)))
			m, err := p.read(in)
			if err != nil || m.Method != "a" {
				t.Fatalf("read %+v: %v", m, err)
			}
			for count := 0; err == nil; count++ {
				if _, err = p.read(in); count > len(rest) {
					t.Fatal("more messages were read than there are bytes")
				}
			}
		}
	})
}

func TestALanguageServersMessageOfTooManyValuesIsRefused(t *testing.T) {
	message := `{"result":[` + strings.Repeat("{},", text.MaxValues) + "{}]}"
	in := bufio.NewReader(strings.NewReader(fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(message), message)))
	if _, err := (&Program{framing: Headers}).read(in); !errors.Is(err, text.ErrCrowded) {
		t.Error(err)
	}
}
