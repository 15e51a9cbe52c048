// Package pdf takes the text from a PDF. A bad file can make the parser loop or swell, so
// that runs in a second copy of this program, which is bounded in time and memory.
package pdf

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"runtime/metrics"
	"time"

	parser "github.com/ledongthuc/pdf"
)

const (
	childFlag = "--read-pdf"
	maxTime   = 15 * time.Second
	maxMemory = 512 << 20
	// maxPages is how many one call reads, and maxPage the bytes of each.
	maxPages, maxPage = 50, 1 << 20
)

// An Excerpt is some pages of a PDF.
type Excerpt struct {
	Total int
	Pages []string
}

type request struct {
	Content     []byte
	First, Size int
}

type answer struct {
	Excerpt
	Failure string
}

// Read returns the pages from first, counted from 1, until they hold size bytes.
func Read(ctx context.Context, content []byte, first, size int) (Excerpt, error) {
	program, err := os.Executable()
	if _, errProc := os.Stat("/proc/self/exe"); errProc == nil {
		program, err = "/proc/self/exe", nil // It outlasts an upgrade.
	}
	asked, errAsked := json.Marshal(request{content, first, size})
	if err = errors.Join(err, errAsked); err != nil {
		return Excerpt{}, err
	}
	child := exec.CommandContext(ctx, program, childFlag)
	child.Env, child.Stdin = []string{}, bytes.NewReader(asked)
	out, err := child.Output()
	var a answer
	switch {
	case ctx.Err() != nil:
		return Excerpt{}, context.Cause(ctx)
	case err != nil || json.Unmarshal(out, &a) != nil:
		return Excerpt{}, fmt.Errorf("it needs more than %s or %d MiB", maxTime, maxMemory>>20)
	case a.Failure != "":
		return Excerpt{}, errors.New(a.Failure)
	}
	return a.Excerpt, nil
}

// Serve must be called early in main. It returns at once, unless Read started this process.
func Serve() {
	if len(os.Args) != 2 || os.Args[1] != childFlag {
		return
	}
	debug.SetMaxStack(maxMemory / 8)
	go watch()
	// The parser prints its doubts.
	out := os.Stdout
	os.Stdout = nil
	if json.NewEncoder(out).Encode(parse(os.Stdin)) != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

// watch ends this process at its limits, even if its parent is gone.
func watch() {
	used := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	for began := time.Now(); time.Since(began) < maxTime; time.Sleep(5 * time.Millisecond) {
		if metrics.Read(used); used[0].Value.Uint64() > maxMemory {
			break
		}
	}
	os.Exit(1)
}

func parse(in io.Reader) (a answer) {
	// The parser panics at a fault, in words that may quote the file.
	defer func() {
		if recover() != nil {
			a.Failure = "it is damaged"
		}
	}()
	var q request
	if err := json.NewDecoder(in).Decode(&q); err != nil {
		return answer{Failure: err.Error()}
	}
	// It knows no version past 1.7, and what it reads is the same in 2.0.
	if bytes.HasPrefix(q.Content, []byte("%PDF-2.0")) {
		copy(q.Content, "%PDF-1.7")
	}
	r, err := parser.NewReader(bytes.NewReader(q.Content), int64(len(q.Content)))
	if err != nil {
		return answer{Failure: "it is damaged or encrypted"}
	}
	a.Total = r.NumPage()
	known := fonts{}
	for n := q.First; n <= a.Total && q.Size > 0 && len(a.Pages) < maxPages; n++ {
		page := pageText(r, n, known)
		a.Pages, q.Size = append(a.Pages, page), q.Size-len(page)
	}
	return a
}
