package op

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"reeve/internal/platform/config"
)

// mcpTerms lists what a person must see of a server before it counts.
func mcpTerms(s config.MCPServer) []Term {
	terms := []Term{{Name: "MCP", Value: s.Name + ", from " + s.File}}
	add := func(name, value string, holds bool) {
		if holds {
			terms = append(terms, Term{name, value, true})
		}
	}
	add("runs", MCPAddress(s), s.Command != "")
	add("calls", s.URL, s.URL != "")
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		add("env", name+"="+s.Env[name], true)
	}
	add("takes", strings.Join(s.Takes, ", ")+" from your environment or your secrets", len(s.Takes) > 0)
	add("sandbox", "none: it can do all that you can", s.Unconfined)
	add("shares", "its secrets with other makers' agents", s.ShareSecrets)
	return terms
}

// MCPAddress is a server's URL, or its command line.
func MCPAddress(s config.MCPServer) string {
	words := []string{s.URL + s.Command}
	for _, arg := range s.Args {
		if arg == "" || strings.ContainsAny(arg, " \t\n\"'") {
			arg = strconv.Quote(arg)
		}
		words = append(words, arg)
	}
	return strings.Join(words, " ")
}
