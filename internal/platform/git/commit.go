package git

import (
	"bufio"
	"compress/zlib"
	"context"
	"crypto/sha1" //nolint:gosec // It is how git names objects.
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/adler32"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Commits are written, and read where they are loose, without starting git: a
// task handles a dozen, and a process costs a hundred times what the file does.

const maxLooseCommit = 1 << 20

// A Commit is what a commit object holds, less any signature of its content.
type Commit struct {
	Tree              string
	Parents           []string
	Author, Committer Stamp
	Message           string
}

// A Stamp is a person and a time, as a commit's header has them.
type Stamp string

// At returns the stamp for something that i does at a time.
func (i Identity) At(t time.Time) Stamp {
	return Stamp(fmt.Sprintf("%s <%s> %d %s", i.Name, i.Email, t.Unix(), t.Format("-0700")))
}

// NewCommit returns a commit that the person makes at this moment.
func (s Source) NewCommit(tree, message string, parents ...string) Commit {
	author, committer := s.Identities()
	now := time.Now()
	return Commit{tree, parents, author.At(now), committer.At(now), message}
}

// Subject returns the first line of the message.
func (c Commit) Subject() string {
	subject, _, _ := strings.Cut(c.Message, "\n")
	return subject
}

// Write adds a commit to the store, and returns its id.
func (s Store) Write(c Commit) (string, error) {
	if err := checkIDs(append([]string{c.Tree}, c.Parents...)...); err != nil {
		return "", err
	}
	body := "tree " + c.Tree + "\n"
	for _, parent := range c.Parents {
		body += "parent " + parent + "\n"
	}
	body += fmt.Sprintf("author %s\ncommitter %s\n\n%s\n", c.Author, c.Committer, strings.TrimRight(c.Message, "\n"))
	object := fmt.Appendf(nil, "commit %d\x00%s", len(body), body)
	id := fmt.Sprintf("%x", sha256.Sum256(object))
	if len(c.Tree) < len(id) {
		id = fmt.Sprintf("%x", sha1.Sum(object)) //nolint:gosec // As above.
	}
	return id, writeLoose(s.loosePath(id), object)
}

func (s Store) loosePath(id string) string { return filepath.Join(s.Dir, "objects", id[:2], id[2:]) }

func writeLoose(path string, object []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return replaceFile(path, stored(object), 0o444)
}

// stored returns a zlib stream that is not compressed (RFC 1950 and 1951). A commit
// gains nothing from more, and the library's writer clears a megabyte at any level.
func stored(data []byte) []byte {
	stream := []byte{0x78, 0x01}
	for block := range slices.Chunk(data, math.MaxUint16) {
		size := uint16(len(block))
		stream = append(binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(append(stream, 0), size), ^size), block...)
	}
	const lastAndEmpty = "\x01\x00\x00\xff\xff"
	return binary.BigEndian.AppendUint32(append(stream, lastAndEmpty...), adler32.Checksum(data))
}

// Read returns a commit of the store.
func (s Store) Read(ctx context.Context, id string) (Commit, error) {
	if err := checkIDs(id); err != nil {
		return Commit{}, err
	}
	if c, ok := s.readLoose(id); ok {
		return c, nil
	}
	body, err := s.bare().output(ctx, "cat-file", "commit", id)
	return parseCommit(body + "\n"), err
}

func (s Store) readLoose(id string) (Commit, bool) {
	f, _, err := openRegular(s.loosePath(id))
	if err != nil {
		return Commit{}, false
	}
	defer func() { _ = f.Close() }()
	r, err := zlib.NewReader(bufio.NewReader(f))
	if err != nil {
		return Commit{}, false
	}
	object, err := io.ReadAll(io.LimitReader(r, maxLooseCommit))
	header, body, _ := strings.Cut(string(object), "\x00")
	return parseCommit(body), err == nil && header == fmt.Sprint("commit ", len(body))
}

func parseCommit(body string) (c Commit) {
	header, message, _ := strings.Cut(body, "\n\n")
	for line := range strings.SplitSeq(header, "\n") {
		switch key, value, _ := strings.Cut(line, " "); {
		case key == "tree" && isID(value):
			c.Tree = value
		case key == "parent" && isID(value):
			c.Parents = append(c.Parents, value)
		case key == "author":
			c.Author = Stamp(value)
		case key == "committer":
			c.Committer = Stamp(value)
		}
	}
	c.Message = message
	return c
}

// TreeOf returns a commit's tree. A tree stands for itself.
func (s Store) TreeOf(ctx context.Context, commit string) (string, error) {
	if isID(commit) {
		if c, ok := s.readLoose(commit); ok {
			return c.Tree, nil
		}
	}
	return s.bare().output(ctx, "rev-parse", "--verify", commit+"^{tree}")
}
