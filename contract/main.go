// Contract holds Reeve to what it has promised programs, and writes the references in docs/reference.
// It asks a built binary for its commands, routes, tools and settings, and reads its events from the source.
// A promise in promises.txt that no longer holds is an error, and is never written away; new ones are added.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
)

const promisesFile = "contract/promises.txt"

func main() {
	check := flag.Bool("check", false, "write nothing, and fail if a file is out of date")
	binary := flag.String("binary", os.Getenv("REEVE_BINARY"), "a build of this tree, to save making one")
	flag.Parse()
	if err := run(context.Background(), *binary, *check); err != nil {
		fmt.Fprintln(os.Stderr, "contract:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, binary string, check bool) error {
	recorded, err := os.ReadFile(promisesFile)
	if err != nil {
		return fmt.Errorf("%w\nRun this from the root of the repository", err)
	}
	s, err := survey(ctx, binary)
	if err != nil {
		return err
	}
	now := s.promises()
	if broken := breaks(strings.FieldsFunc(string(recorded), func(r rune) bool { return r == '\n' || r == '\r' }), now); len(broken) > 0 {
		return fmt.Errorf("this change breaks programs that were written against Reeve:\n  %s\nAdd, and never rename or take away. "+
			"Only a promise that no release has made may be edited in %s", strings.Join(broken, "\n  "), promisesFile)
	}
	files := s.references()
	files[promisesFile] = strings.Join(now, "\n") + "\n"
	for path, content := range files {
		switch there, _ := os.ReadFile(path); {
		case bytes.Equal(there, []byte(content)):
		case check:
			err = errors.Join(err, fmt.Errorf("%s is out of date: run `go run ./contract`, and commit what it writes", path))
		default:
			err = errors.Join(err, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	return err
}
