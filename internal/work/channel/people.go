package channel

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/messenger"
)

const (
	// CodeLife is how long a code can be used, unless maxGuesses wrong ones come first.
	CodeLife   = 10 * time.Minute
	maxGuesses = 5
	maxPeople  = 100
	maxName    = 60
)

// A code pairs one person.
type code struct {
	Hash    []byte    `json:"hash"`
	Expires time.Time `json:"expires"`
	Guesses int       `json:"guesses"`
	// For is what its maker calls the person, if anything.
	For string `json:"for,omitempty"`
}

// hash reads a code as people type it: in any case, and with digits for the letters that they look like.
func hash(typed string) []byte {
	sum := sha256.Sum256([]byte(strings.NewReplacer("-", "", " ", "", "`", "", "0", "O", "1", "I", "8", "B").Replace(strings.ToUpper(typed))))
	return sum[:]
}

// A Person is someone whom a channel heeds.
type Person struct {
	// ID is the service's.
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
	// Room is where they paired.
	Room   string    `json:"room,omitempty"`
	Paired time.Time `json:"paired"`
}

// Caller is the person as operations and the audit log know them.
func (c Channel) Caller(p Person) access.Caller {
	name := text.Line(p.ID) + " on " + c.Name
	if p.Name != "" {
		name = fmt.Sprintf("%s (%s)", p.Name, name)
	}
	return access.Caller{Name: name, Scopes: []access.Scope{access.Read, access.Run, access.Approve}}
}

// NewCode returns a code, which takes the place of any earlier one.
func (c Channel) NewCode(tx *store.Tx, name string) (string, error) {
	people, err := People(tx.Reader, c.Name)
	if len(people) >= maxPeople {
		return "", hint.With(hint.TooMany.Refusef("%s has %d people already", c.Name, maxPeople), "Unpair some.")
	}
	random := rand.Text()
	secret := random[:5] + "-" + random[5:10]
	return secret, cmp.Or(err, c.Change(tx, func(s *State) { s.Code = code{Hash: hash(secret), Expires: tx.Now.Add(CodeLife), For: name} }))
}

// Pairing reports whether a code waits to be used.
func (s State) Pairing(now time.Time) bool {
	return now.Before(s.Code.Expires) && s.Code.Guesses < maxGuesses
}

// Pair uses the code up, if that is what was typed. Otherwise it returns the zero Person.
func (c Channel) Pair(tx *store.Tx, in messenger.Input, typed string) (p Person, err error) {
	err = c.Change(tx, func(s *State) {
		if !s.Pairing(tx.Now) {
			return
		}
		if s.Code.Guesses++; subtle.ConstantTimeCompare(hash(typed), s.Code.Hash) == 1 {
			p, s.Code = Person{in.User, text.Shorten(text.Line(cmp.Or(s.Code.For, in.Name)), maxName), in.Room, tx.Now}, code{}
		}
	})
	data, errData := json.Marshal(p)
	input, errInput := json.Marshal(map[string]string{"name": c.Name})
	if err = cmp.Or(err, errData, errInput); err != nil || p.ID == "" {
		return p, err
	}
	return p, cmp.Or(
		tx.Exec(`INSERT INTO chat_people (tenant, channel, person, data) VALUES ($1, $2, $3, $4)
			ON CONFLICT (tenant, channel, person) DO UPDATE SET data = $4`, c.Name, p.ID, data),
		access.Record(tx, access.Entry{Actor: c.Caller(p).Name, Operation: "channel join", Made: p.ID, Input: input}))
}

const selectPeople = `SELECT data FROM chat_people WHERE tenant = $1 AND channel = $2 `

// Person returns the zero Person for one who is not paired.
func (c Channel) Person(r store.Reader, id string) (Person, error) {
	if s, err := StateOf(r, c.Name); err != nil || s.Kind != c.Kind {
		return Person{}, err
	}
	return store.Optional(store.One(r, store.JSON[Person], selectPeople+`AND person = $3`, c.Name, id))
}

// People lists those of a channel.
func People(r store.Reader, name string) ([]Person, error) {
	return store.All(r, store.JSON[Person], selectPeople+`ORDER BY person LIMIT $3 + 0`, name, maxPeople)
}

// Unpair forgets a person, and the threads that they have spoken in, which so get no more news.
func Unpair(tx *store.Tx, name, idOrName string) (p Person, err error) {
	people, err := People(tx.Reader, name)
	namesakes := 0
	for _, other := range people {
		if other.ID == idOrName {
			p, namesakes = other, 1
			break
		} else if other.Name != "" && strings.EqualFold(other.Name, idOrName) {
			p, namesakes = other, namesakes+1
		}
	}
	switch {
	case err != nil:
		return p, err
	case namesakes == 0:
		return p, hint.With(hint.NotFound.Refusef("%.60q is not paired on %.60s", idOrName, name), "See who is with: reeve channel list")
	case namesakes > 1:
		return p, hint.With(hint.Invalidf("more than one person is called %q", idOrName), "Give the id from: reeve channel list")
	}
	return p, cmp.Or(tx.Exec(`DELETE FROM chat_people WHERE tenant = $1 AND channel = $2 AND person = $3`, name, p.ID),
		tx.Exec(`DELETE FROM chat_threads WHERE tenant = $1 AND channel = $2 AND person = $3`, name, p.ID))
}

// Audience lists the places for news that belongs to no thread.
func (c Channel) Audience(r store.Reader) (places []messenger.Place, err error) {
	if !c.Connects() {
		return []messenger.Place{{}}, nil
	} else if c.To != "" {
		return []messenger.Place{{Room: c.To}}, nil
	}
	people, err := People(r, c.Name)
	seen := map[string]bool{}
	for _, p := range people {
		if !seen[p.Room] {
			seen[p.Room], places = true, append(places, messenger.Place{Room: p.Room})
		}
	}
	return places, err
}
