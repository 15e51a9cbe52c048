package config

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// An Offer is the part of a repository's settings that runs commands or widens
// what an agent may do. It counts only once the person trusts it.
type Offer struct {
	Allow  []string `json:"allow,omitempty"`
	Verify []string `json:"verify,omitempty"`
	Setup  string   `json:"setup,omitempty"`
	// Trusted is set if the person has trusted just this.
	Trusted bool `json:"trusted"`
}

// Digest changes whenever the offer does.
func (o Offer) Digest() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", o.Allow, o.Verify, o.Setup)))
}

// Parts names what the offer holds.
func (o Offer) Parts() (parts []string) {
	if len(o.Allow) > 0 {
		parts = append(parts, "allow rules")
	}
	if len(o.Verify) > 0 {
		parts = append(parts, "checks")
	}
	if o.Setup != "" {
		parts = append(parts, "set-up command")
	}
	return parts
}

func offerOf(repository Layer, imported []Rule) Offer {
	o := Offer{Verify: repository.Settings.Verify, Setup: repository.Settings.Worktree.Setup}
	for _, rule := range slices.Concat(repository.rules(), imported) {
		if rule.Decision == "allow" {
			o.Allow = append(o.Allow, rule.Text)
		}
	}
	return o
}

// distrust makes the layer as if it set nothing of its offer. Even an empty
// list of checks goes, as it would clear the person's own.
func (l *Layer) distrust() {
	l.Settings.Permissions.Allow = nil
	delete(l.lines, address("").child("verify"))
	delete(l.lines, address("").child("worktree").child("setup"))
}
