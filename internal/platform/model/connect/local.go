package connect

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model/ollama"
	"reeve/internal/platform/model/wire"
	"reeve/internal/platform/text"
)

const (
	// LocalServers is the variable that lists base URLs to look at, with commas between,
	// in place of all the usual addresses. "none" is an empty list.
	LocalServers = "REEVE_LOCAL_SERVERS"
	// usualServers are where llama.cpp, LM Studio and vLLM listen unless told otherwise.
	usualServers = "http://127.0.0.1:8080/v1,http://127.0.0.1:1234/v1,http://127.0.0.1:8000/v1"

	// localPatience is how long all of them together have to answer.
	localPatience = 1500 * time.Millisecond
	// The bounds on the servers that are asked, and on what is taken from each.
	maxLocalServers = 16
	maxLocalModels  = 50
	maxModelID      = 150
)

// A LocalServer is a model server that has answered.
type LocalServer struct {
	API     string   `json:"api" doc:"ollama, or compat for Chat Completions"`
	BaseURL string   `json:"base_url"`
	Models  []string `json:"models" doc:"their ids; of Ollama's, those that run there and are not known to lack tools"`
}

// Local asks Ollama, and the usual addresses of other servers, for their models, all at
// once. Only Ollama is sent the headers of its settings.
func Local(ctx context.Context, providers map[string]config.Provider, getenv func(string) string) ([]LocalServer, error) {
	ctx, cancel := context.WithTimeout(ctx, localPatience)
	defer cancel()
	o := opener{providers: providers, getenv: getenv}
	questions := []func() *LocalServer{func() *LocalServer { return o.localOllama(ctx) }}
	for address := range strings.SplitSeq(cmp.Or(getenv(LocalServers), usualServers), ",") {
		if address = strings.TrimSpace(address); address == "" || strings.EqualFold(address, "none") || len(questions) > maxLocalServers {
			continue
		}
		base, err := parseURL("an address in "+LocalServers, address)
		if err != nil {
			return nil, hint.Invalid(err)
		}
		questions = append(questions, func() *LocalServer {
			return localCompat(ctx, wire.NewServer(base, http.Header{}), config.BareURL(base.String()))
		})
	}
	answers := make([]*LocalServer, len(questions))
	var asking sync.WaitGroup
	for i, ask := range questions {
		asking.Go(func() { answers[i] = ask() })
	}
	asking.Wait()
	found := []LocalServer{}
	for _, s := range answers {
		if s != nil {
			found = append(found, *s)
		}
	}
	return found, nil
}

// mayLookFor reports whether a provider may be asked what it has, though nobody chose it.
func (o opener) mayLookFor(provider string) bool {
	urls, _ := o.urls(provider, o.choice.BaseURL)
	return o.getenv(LocalServers) == "" || urls.target() != urls.standard
}

func (o opener) localOllama(ctx context.Context) *LocalServer {
	p, err := o.locate("ollama", "", o.providers["ollama"].Headers)
	if err != nil || !o.mayLookFor("ollama") {
		return nil
	}
	installed, err := ollama.Installed(ctx, p.server)
	if err != nil {
		return nil
	}
	urls, _ := o.urls("ollama", "")
	return &LocalServer{"ollama", config.BareURL(urls.target().String()), slices.DeleteFunc(plainIDs(installed), func(id string) bool {
		details, _ := ollama.Show(ctx, p.server, id)
		return len(details.Capabilities) > 0 && !details.Can("tools") || details.RemoteHost != "" || ollama.InCloud(id)
	})}
}

// localCompat passes over any other program that listens at such an address.
func localCompat(ctx context.Context, server *wire.Server, baseURL string) *LocalServer {
	var list struct{ Data []struct{ ID string } }
	if server.Fetch(ctx, "models", nil, &list) != nil || len(list.Data) == 0 {
		return nil
	}
	var ids []string
	for _, m := range list.Data {
		ids = append(ids, m.ID)
	}
	return &LocalServer{"compat", baseURL, plainIDs(ids)}
}

// plainIDs keeps the first ids that can be shown and typed.
func plainIDs(all []string) []string {
	ids := slices.DeleteFunc(append([]string{}, all...), func(id string) bool { return id == "" || len(id) > maxModelID || text.Line(id) != id })
	return ids[:min(len(ids), maxLocalModels)]
}
