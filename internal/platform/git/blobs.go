package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Blobs reads blobs by their ids, in one process. It leaves out those that are
// missing or larger than each bytes, and those that would make more than total.
func (s Store) Blobs(ctx context.Context, ids []string, each, total int) (map[string]string, error) {
	if err := checkIDs(ids...); err != nil || len(ids) == 0 {
		return nil, err
	}
	r, w := io.Pipe()
	done := make(chan error)
	go func() {
		err := s.bare().stream(ctx, strings.NewReader(strings.Join(ids, "\n")+"\n"), w, "cat-file", "--batch")
		done <- errors.Join(err, w.Close())
	}()
	blobs, err := readBatch(bufio.NewReader(r), each, total)
	return blobs, errors.Join(err, r.Close(), <-done)
}

func readBatch(r *bufio.Reader, each, total int) (map[string]string, error) {
	blobs := map[string]string{}
	for {
		header, err := r.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return blobs, nil
		} else if err != nil {
			return nil, err
		}
		about := strings.Fields(header)
		if len(about) != 3 { // ID missing
			continue
		}
		size, err := strconv.Atoi(about[2])
		if err != nil {
			return nil, fmt.Errorf("git cat-file printed %q", header)
		}
		if size <= min(each, total) {
			var blob strings.Builder
			if _, err := io.CopyN(&blob, r, int64(size)); err != nil {
				return nil, err
			}
			blobs[about[0]], total, size = blob.String(), total-size, 0
		}
		if _, err := r.Discard(size + len("\n")); err != nil {
			return nil, err
		}
	}
}
