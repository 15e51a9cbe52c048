package external

import (
	"path/filepath"
	"strings"
	"sync"

	"reeve/internal/guard/rules"
)

// known is what Reeve has seen of a turn's effects, against which the agent's reports
// and the changed files are held. It is safe for concurrent use.
type known struct {
	mu sync.Mutex
	// served holds what the agent asked Reeve to do and no call has reported yet, and
	// says whether the gate let it through.
	served map[rules.Action]bool
	edited map[string]bool
}

func (k *known) serve(a rules.Action, admitted bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.served) >= maxRemembered {
		clear(k.served)
	}
	if k.served[subject(a)] = admitted; admitted {
		k.nameFile(a)
	}
}

// wasServed reports a call that went wholly through Reeve's files and terminals. One
// that is done although Reeve refused it has gone another way.
func (k *known) wasServed(parts []part, done bool) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	all := true
	for _, p := range parts {
		key := k.match(p.Action)
		admitted, asked := k.served[key]
		all = all && (p.doubtful || admitted || asked && !done)
		delete(k.served, key)
	}
	return all
}

// match takes a call that does not say what it runs for any command that was run.
func (k *known) match(a rules.Action) rules.Action {
	if a.Kind == rules.Opaque && strings.HasPrefix(a.Command, "execute:") {
		for served := range k.served {
			if served.Kind == rules.Bash {
				return served
			}
		}
	}
	return subject(a)
}

func (k *known) nameFiles(parts []part) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, p := range parts {
		if !p.doubtful {
			k.nameFile(p.Action)
		}
	}
}

func (k *known) nameFile(a rules.Action) {
	if a.Kind == rules.Edit && len(k.edited) < maxRemembered {
		k.edited[a.Path] = true
	}
}

// named reports a file that a call named, or that is in a folder which one moved or deleted.
func (k *known) named(root, path string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	for ; len(path) > len(root); path = filepath.Dir(path) {
		if k.edited[path] {
			return true
		}
	}
	return false
}
