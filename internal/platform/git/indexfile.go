package git

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // It is git's checksum.
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io"
	"strconv"
	"strings"
)

// An index in git's usual form is read without starting git, since a snapshot
// looks at two of them. Any other form is left to git. See gitformat-index(5).

// An indexFile is what an index holds.
type indexFile struct {
	entries []Entry
	// tree is the tree of the entries, if git has noted it.
	tree string
	// racy counts the files that are as new as the index, which git can't judge by their dates.
	racy int
}

// readIndex reads one of the store's indexes, or reports that git must.
func (s Store) readIndex(name string) (indexFile, bool) {
	f, info, err := openRegular(s.path(name))
	if err != nil {
		return indexFile{}, false
	}
	defer func() { _ = f.Close() }()
	data := make([]byte, min(info.Size(), maxOutput))
	if _, err := io.ReadFull(f, data); err != nil {
		return indexFile{}, false
	}
	body, idSize := checked(data)
	return parseIndex(body, idSize, info.ModTime().Unix())
}

// checked returns an index less its checksum, whose size is that of an id, or nil if it is damaged.
func checked(data []byte) (body []byte, idSize int) {
	if body = data[:max(0, len(data)-sha1.Size)]; len(body) > 0 {
		if sum := sha1.Sum(body); bytes.HasSuffix(data, sum[:]) { //nolint:gosec // As above.
			return body, sha1.Size
		}
	}
	body = data[:max(0, len(data)-sha256.Size)]
	if sum := sha256.Sum256(body); bytes.HasSuffix(data, sum[:]) {
		return body, sha256.Size
	}
	return nil, 0
}

func parseIndex(data []byte, idSize int, written int64) (index indexFile, ok bool) {
	const header, modifiedAt, modeAt, idAt, extended = 12, 8, 24, 40, 0x40
	number := func(at int) int64 { return int64(binary.BigEndian.Uint32(data[at:])) }
	if len(data) < header || string(data[:4]) != "DIRC" || number(4) != 2 && number(4) != 3 {
		return index, false
	}
	count := number(8)
	for data = data[header:]; count > 0; count-- {
		pathAt := idAt + idSize + 2
		if len(data) > pathAt && data[idAt+idSize]&extended != 0 {
			pathAt += 2
		}
		length := bytes.IndexByte(data[min(pathAt, len(data)):], 0)
		size := (pathAt + length + 8) &^ 7
		if length <= 0 || size > len(data) {
			return index, false
		}
		if number(modifiedAt) >= written {
			index.racy++
		}
		path, id := data[pathAt:pathAt+length], data[idAt:idAt+idSize]
		index.entries = append(index.entries, Entry{string(path), strconv.FormatInt(number(modeAt), 8), hex.EncodeToString(id)})
		data = data[size:]
	}
	for len(data) > 0 {
		// An extension with a lower-case name, as a split or sparse index has, changes what the entries mean.
		if len(data) < 8 || data[0] < 'A' || data[0] > 'Z' || number(4) > int64(len(data)-8) {
			return index, false
		}
		content := data[8 : 8+number(4)]
		if counts, id, _ := bytes.Cut(content, []byte("\n")); string(data[:4]) == "TREE" && len(id) >= idSize &&
			strings.HasPrefix(string(counts), "\x00"+strconv.Itoa(len(index.entries))+" ") {
			index.tree = hex.EncodeToString(id[:idSize])
		}
		data = data[8+len(content):]
	}
	return index, true
}

// Tracked lists the paths that the repository at root tracks. It starts no process,
// and lists none if the index is not in the usual form.
func Tracked(root string) (paths []string) {
	dir := gitDirOf(root)
	if dir == "" {
		return nil
	}
	if index, ok := (Store{Dir: dir}).readIndex("index"); ok {
		for _, e := range index.entries {
			paths = append(paths, e.Path)
		}
	}
	return paths
}
