package pack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/config"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

const (
	// IndexFile is at the top of an index in Reeve's own format.
	IndexFile       = "index.yaml"
	marketplaceFile = ".claude-plugin/marketplace.json"
	// MaxListed is how many packs one index may list.
	MaxListed = 10_000
)

// An Index is a repository's list of packs, as it was when it was last fetched.
type Index struct {
	Name    string    `json:"name"`
	Origin  Origin    `json:"origin"`
	Fetched time.Time `json:"fetched"`
	Count   int       `json:"count"`
	Packs   []Listing `json:"packs,omitempty"`
}

// A Listing is a pack in an index.
type Listing struct {
	Name        string   `yaml:"name" json:"name"`
	Description string   `yaml:"description" json:"description,omitempty"`
	Keywords    []string `yaml:"keywords" json:"keywords,omitempty"`
	// Source is a git URL, or empty for the index's own repository.
	Source string `yaml:"source" json:"source,omitempty"`
	Ref    string `yaml:"ref" json:"ref,omitempty"`
	Path   string `yaml:"path" json:"path,omitempty"`

	Index string `yaml:"-" json:"index"`
	// Problem says why it can't be installed.
	Problem string `yaml:"-" json:"problem,omitempty"`
	plugin  json.RawMessage
}

func (s Shelf) indexFile(name string) string {
	return filepath.Join(s.Home.Packs(), ".indexes", name+".json")
}

// Indexes returns the person's, by name.
func (s Shelf) Indexes() (all []Index, err error) {
	files, _ := os.ReadDir(filepath.Dir(s.indexFile("")))
	for _, f := range files {
		name, ok := strings.CutSuffix(f.Name(), ".json")
		if !ok {
			continue
		}
		var x Index
		data, err := os.ReadFile(s.indexFile(name))
		if err = cmp.Or(err, json.Unmarshal(data, &x)); err != nil {
			return nil, hint.With(hint.Invalidf("the index %s can't be read: %w", name, err), "Run `reeve pack index remove %s`, and add it again.", name)
		}
		all = append(all, x)
	}
	return all, nil
}

// FetchIndex reads an index and keeps it, under the name that it gives itself unless it has one.
func (s Shelf) FetchIndex(ctx context.Context, name string, from Origin) (x Index, err error) {
	files, err := from.fetch(ctx, IndexFile, marketplaceFile)
	if err != nil {
		return x, err
	}
	if x, err = parseIndex(files); err != nil {
		return x, err
	}
	x.Origin, x.Fetched, x.Count = from, time.Now().UTC(), len(x.Packs)
	if x.Name, err = ParseName(cmp.Or(name, nameFrom(x.Name), nameFrom(strings.TrimSuffix(path.Base(from.Source), ".git")))); err != nil {
		return x, err
	}
	others, err := s.Indexes()
	if err == nil && slices.ContainsFunc(others, func(o Index) bool { return o.Name == x.Name && o.Origin.Source != from.Source }) {
		err = hint.With(hint.Conflict.Refusef("you have another index named %s", x.Name), "Give this one a --name.")
	}
	for i := range x.Packs {
		x.Packs[i].settle(x)
	}
	data, errJSON := json.Marshal(x)
	if err = cmp.Or(err, errJSON); err != nil {
		return x, err
	}
	return x, config.WriteFile(s.indexFile(x.Name), data)
}

func (l *Listing) settle(x Index) {
	name, err := ParseName(nameFrom(l.Name))
	l.Index, l.Name, l.Description = x.Name, cmp.Or(name, text.Shorten(text.Line(l.Name), 64)), text.Shorten(text.Line(l.Description), 500)
	if l.Source != "" && !git.IsURL(l.Source) {
		l.Source, l.Path = "", path.Join(l.Source, l.Path)
	}
	switch {
	case err != nil:
	case !fs.ValidPath(path.Clean(l.Path)):
		err = errors.New("its path leads out of its repository")
	case l.Source == "":
	case (Origin{Source: l.Source}).isLocal() && !x.Origin.isLocal():
		err = errors.New("an index from elsewhere can't name a repository on this machine")
	default:
		_, err = git.CheckURL(l.Source)
	}
	if err != nil {
		l.Source, l.Problem = "", cmp.Or(l.Problem, err.Error())
	}
}

func parseIndex(files *Files) (x Index, err error) {
	if own, ok := files.all[IndexFile]; ok {
		var written struct {
			Name  string    `yaml:"name"`
			Packs []Listing `yaml:"packs"`
		}
		_, err = config.Decode(IndexFile, text.Decode(own.data), &written)
		x.Name, x.Packs = written.Name, written.Packs
	} else if theirs, ok := files.all[marketplaceFile]; ok {
		x, err = parseMarketplace(text.Decode(theirs.data))
	} else {
		err = hint.With(hint.Invalidf("there is neither %s nor %s here", IndexFile, marketplaceFile), "If it is one pack, use: reeve pack install")
	}
	if len(x.Packs) > MaxListed {
		return x, hint.TooLarge.Refusef("the index lists more than the limit of %d packs", MaxListed)
	}
	return x, err
}

func parseMarketplace(source string) (Index, error) {
	var market struct {
		Name     string
		Metadata struct{ PluginRoot string }
		Plugins  []json.RawMessage
	}
	if err := json.Unmarshal([]byte(source), &market); err != nil {
		return Index{}, hint.Invalidf("%s can't be read: %w", marketplaceFile, err)
	}
	x := Index{Name: market.Name}
	for _, raw := range market.Plugins[:min(len(market.Plugins), MaxListed+1)] {
		var entry struct {
			Name, Description, Category string
			Keywords, Tags              []string
			Source                      json.RawMessage
		}
		var remote struct{ Source, Repo, URL, Path, Ref, SHA string }
		err := json.Unmarshal(raw, &entry)
		l := Listing{Name: entry.Name, Description: entry.Description, Keywords: slices.Concat(entry.Keywords, entry.Tags, strings.Fields(entry.Category)), plugin: raw}
		switch {
		case err == nil && json.Unmarshal(entry.Source, &l.Path) == nil:
			if !strings.HasPrefix(l.Path, ".") {
				l.Path = path.Join(market.Metadata.PluginRoot, l.Path)
			}
		case err != nil || json.Unmarshal(entry.Source, &remote) != nil:
			l.Problem = "its entry can't be read"
		case !slices.Contains([]string{"github", "url", "git-subdir"}, remote.Source):
			l.Problem = "its source is " + text.Shorten(text.Line(remote.Source), 20) + ", and Reeve takes only git"
		default:
			if l.Source, l.Path, l.Ref = cmp.Or(remote.URL, remote.Repo), remote.Path, cmp.Or(remote.SHA, remote.Ref); !git.IsURL(l.Source) {
				l.Source = "https://github.com/" + l.Source
			}
		}
		x.Packs = append(x.Packs, l)
	}
	return x, nil
}

// RemoveIndex forgets one. The packs that came from it stay.
func (s Shelf) RemoveIndex(name string) (x Index, err error) {
	if x.Name, err = ParseName(name); err != nil {
		return x, err
	}
	if err = os.Remove(s.indexFile(x.Name)); errors.Is(err, fs.ErrNotExist) {
		err = hint.With(hint.NotFound.Refusef("you have no index %s", x.Name), "List them with: reeve pack index list")
	}
	return x, err
}

// Search returns the listings that have every word of a query, in what was last fetched.
func (s Shelf) Search(query string) (found []Listing, err error) {
	all, err := s.Indexes()
	for _, x := range all {
		found = append(found, slices.DeleteFunc(x.Packs, func(l Listing) bool {
			about := strings.ToLower(strings.Join(append([]string{l.Name, l.Description}, l.Keywords...), " "))
			return slices.ContainsFunc(strings.Fields(strings.ToLower(query)), func(word string) bool { return !strings.Contains(about, word) })
		})...)
	}
	return found, err
}

// Resolve returns the origin of a pack that is given as NAME or NAME@INDEX, by that index as it is now.
func (s Shelf) Resolve(ctx context.Context, given string) (Origin, error) {
	name, in, _ := strings.Cut(strings.ToLower(given), "@")
	named := func(l Listing) bool { return l.Name == nameFrom(name) }
	all, err := s.Indexes()
	all = slices.DeleteFunc(all, func(x Index) bool { return in != x.Name && (in != "" || !slices.ContainsFunc(x.Packs, named)) })
	missing := hint.With(hint.NotFound.Refusef("%.100q is no folder, zip file or git URL, and no index of yours lists it", given),
		"Look for it with `reeve pack search`, after `reeve pack index update`.")
	switch {
	case err != nil || len(all) == 0:
		return Origin{}, cmp.Or(err, missing)
	case len(all) > 1:
		return Origin{}, hint.With(hint.Conflict.Refusef("%s and %s both list %s", all[0].Name, all[1].Name, name), "Name one, as in %s@%s.", name, all[0].Name)
	}
	x, err := s.FetchIndex(ctx, all[0].Name, all[0].Origin)
	i := slices.IndexFunc(x.Packs, named)
	if err != nil || i < 0 {
		return Origin{}, cmp.Or(err, missing)
	}
	l := x.Packs[i]
	if l.Problem != "" {
		return Origin{}, hint.Invalidf("%s can't be installed: %s", l.Name, l.Problem)
	}
	o := Origin{Source: l.Source, Ref: l.Ref, Path: l.Path, Index: x.Name, Entry: l.Name, Listing: l.plugin}
	if l.Source == "" {
		o.Source, o.Ref, o.Path = x.Origin.Source, cmp.Or(l.Ref, x.Origin.Commit), path.Join(x.Origin.Path, l.Path)
	}
	return o, nil
}
