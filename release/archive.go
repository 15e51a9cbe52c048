package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/md5"
	"fmt"
	"path"
	"slices"
	"strings"
)

// A member is a file in an archive.
type member struct {
	path    string
	mode    int64
	content []byte
}

// tarball has the members in order, each after its folders, as dpkg needs.
func (r release) tarball(members []member) ([]byte, error) {
	var b bytes.Buffer
	var err error
	zipped := gzip.NewWriter(&b)
	w, made := tar.NewWriter(zipped), map[string]bool{}
	add := func(kind byte, m member) {
		header := &tar.Header{Typeflag: kind, Name: m.path, Mode: m.mode, Size: int64(len(m.content)), ModTime: r.time, Uname: "root", Gname: "root", Format: tar.FormatGNU}
		if err = cmp.Or(err, w.WriteHeader(header)); err == nil {
			_, err = w.Write(m.content)
		}
	}
	for _, m := range slices.SortedFunc(slices.Values(members), func(a, b member) int { return cmp.Compare(a.path, b.path) }) {
		for i := range len(m.path) {
			if folder := m.path[:i+1]; m.path[i] == '/' && !made[folder] {
				made[folder] = true
				add(tar.TypeDir, member{path: folder, mode: 0o755})
			}
		}
		add(tar.TypeReg, m)
	}
	err = cmp.Or(err, w.Close(), zipped.Close())
	return b.Bytes(), err
}

const control = `Package: reeve
Version: %s
Architecture: %s
Maintainer: The Reeve authors
Installed-Size: %d
Depends: git, ca-certificates
Recommends: bubblewrap
Section: devel
Priority: optional
Description: runtime and orchestrator for coding agents
 Reeve takes a backlog, and gives back branches that are proven to pass. It
 runs agents in a sandbox, and counts work as done only when the checks pass.
`

// deb makes a package, which is an ar archive of its format's number and two tarballs.
func (r release) deb(arch string, binary []byte) ([]byte, error) {
	var manual bytes.Buffer
	zipped := gzip.NewWriter(&manual)
	_, err := zipped.Write(r.own["reeve.1"])
	err = cmp.Or(err, zipped.Close())
	members := []member{
		{"./usr/bin/reeve", 0o755, binary},
		{"./usr/share/bash-completion/completions/reeve", 0o644, r.own["reeve.bash"]},
		{"./usr/share/doc/reeve/copyright", 0o644, slices.Concat(r.own["LICENSE"], []byte("\n"), r.own[noticesFile])},
		{"./usr/share/fish/vendor_completions.d/reeve.fish", 0o644, r.own["reeve.fish"]},
		{"./usr/share/man/man1/reeve.1.gz", 0o644, manual.Bytes()},
		{"./usr/share/zsh/vendor-completions/_reeve", 0o644, r.own["reeve.zsh"]},
	}
	for _, kind := range schemaKinds() {
		members = append(members, member{"./usr/share/reeve/" + schemaFile(kind), 0o644, r.own[schemaFile(kind)]})
	}
	var sums []byte
	kibibytes := 0
	for _, m := range members {
		sums, kibibytes = fmt.Appendf(sums, "%x  %s\n", md5.Sum(m.content), path.Clean(m.path)), kibibytes+len(m.content)/1024+1
	}
	// To dpkg a hyphen begins a revision, and a tilde what comes before a release.
	about := fmt.Appendf(nil, control, strings.ReplaceAll(r.version, "-", "~"), arch, kibibytes)
	controls, errControls := r.tarball([]member{{"./control", 0o644, about}, {"./md5sums", 0o644, sums}})
	data, errData := r.tarball(members)
	deb := []byte("!<arch>\n")
	for _, m := range []member{{"debian-binary", 0o644, []byte("2.0\n")}, {"control.tar.gz", 0o644, controls}, {"data.tar.gz", 0o644, data}} {
		deb = fmt.Appendf(deb, "%-16s%-12d%-6d%-6d%-8o%-10d`\n%s%s", m.path, r.time.Unix(), 0, 0, 0o100000|m.mode, len(m.content), m.content, "\n"[:len(m.content)%2])
	}
	return deb, cmp.Or(err, errControls, errData)
}
