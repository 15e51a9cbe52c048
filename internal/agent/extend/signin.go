package extend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// signInTime is how long a person has in their browser.
const signInTime = 10 * time.Minute

// SignIn gets a server's tokens by OAuth, and stores them. show is given the address for
// the person's browser, which has to run on this machine.
func (ls *Logins) SignIn(ctx context.Context, s Server, show func(address string)) error {
	switch {
	case s.Unusable != nil:
		return s.Unusable
	case s.URL == "" || s.authorized():
		return hint.Invalidf("%s takes no sign-in: it has a command, or an Authorization header", s.Name)
	case s.Defined.OAuth.Grant != "":
		return hint.With(hint.Invalidf("%s takes no sign-in: Reeve gets its tokens by oauth.grant", s.Name), "Try it with: reeve mcp test %s", s.Name)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, signInTime, fmt.Errorf("nobody signed in within %v", signInTime))
	defer cancel()
	var w withholder
	w.learn(s.withheld()...)
	if err := ls.signIn(ctx, s, show); err != nil {
		return w.safe(fmt.Errorf("sign in to %s: %w", s.Name, err))
	}
	return nil
}

func (ls *Logins) signIn(ctx context.Context, s Server, show func(string)) error {
	earlier, _ := ls.load(ctx, s) // It is about to be replaced.
	given := s.Defined.OAuth
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", given.CallbackPort))
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	// An address that was registered by hand has the name, as other programs spell it.
	redirect := "http://" + listener.Addr().String() + "/callback"
	if given.CallbackPort != 0 {
		redirect = strings.Replace(redirect, "127.0.0.1", "localhost", 1)
	}
	got := login{Wanted: earlier.Wanted}
	early := &earlyServer{url: s.URL}
	c := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: redirect, RequestRefreshToken: true, AcceptUnadvertisedIss: true, Client: &http.Client{Timeout: oauthTime, Transport: early},
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "Reeve", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}},
		ScopeFilter: func(scopes []string) []string {
			if len(given.Scopes) > 0 {
				scopes = given.Scopes
			}
			return slices.Compact(slices.Sorted(slices.Values(slices.Concat(scopes, earlier.Wanted))))
		},
		AuthorizationCodeFetcher: func(ctx context.Context, a *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			if asked, err := url.Parse(a.URL); err == nil {
				got.Resource = asked.Query().Get("resource")
			}
			answer, err := await(ctx, listener, a.URL, show)
			if err == nil && early.issuer != "" && answer.Iss == early.issuer {
				answer.Iss = originOf(s.URL)
			}
			return answer, err
		},
		NewTokenSource: func(_ context.Context, c *oauth2.Config, t *oauth2.Token) (oauth2.TokenSource, error) {
			got.Config, got.Token = *c, *t
			return oauth2.StaticTokenSource(t), nil
		},
	}
	if strings.HasPrefix(given.ClientID, "https://") {
		c.ClientIDMetadataDocumentConfig = &auth.ClientIDMetadataDocumentConfig{URL: given.ClientID}
	} else if given.ClientID != "" {
		if c.PreregisteredClient = (&oauthex.ClientCredentials{ClientID: given.ClientID}); given.ClientSecret != "" {
			c.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: given.ClientSecret}
		}
	}
	handler, errHandler := auth.NewAuthorizationCodeHandler(c)
	request, errRequest := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, nil)
	header, err := challengeOf(ctx, s)
	if err := cmp.Or(errHandler, errRequest, err); err != nil {
		return err
	}
	if err := handler.Authorize(ctx, request, &http.Response{StatusCode: http.StatusUnauthorized, Header: header, Body: http.NoBody}); err != nil {
		return hint.With(err, "If it lets no program register by itself, set oauth.client_id for it; or give it a key as a header.")
	}
	_, err = ls.change(ctx, s, func(l *login) error {
		*l = got
		return nil
	})
	return err
}

// A challenge keeps the headers with which a server turns a stranger away.
type challenge struct{ header atomic.Pointer[http.Header] }

func (*challenge) TokenSource(context.Context) (oauth2.TokenSource, error) { return nil, nil }

func (c *challenge) Authorize(_ context.Context, _ *http.Request, refusal *http.Response) error {
	c.header.Store(&refusal.Header)
	return errors.Join(ErrSignIn, refusal.Body.Close())
}

// challengeOf returns no headers for a server that wants a token only for its calls.
func challengeOf(ctx context.Context, s Server) (http.Header, error) {
	var c challenge
	link := newEndpoint(s, &c)
	link.DisableStandaloneSSE = true
	ctx, cancel := context.WithTimeout(ctx, oauthTime)
	defer cancel()
	context.AfterFunc(ctx, link.cut)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "reeve", Version: "(devel)"}, nil).Connect(ctx, link, nil)
	if err == nil {
		_, _ = session.ListTools(ctx, nil) // Only a refusal matters.
		_ = session.Close()
	}
	if header := c.header.Load(); header != nil {
		return *header, nil
	}
	return nil, err
}

// await shows an address, and takes the answer that the browser brings back from it.
func await(ctx context.Context, listener net.Listener, address string, show func(string)) (*auth.AuthorizationResult, error) {
	asked, err := url.Parse(address)
	if err != nil || asked.Scheme != "https" && asked.Scheme != "http" {
		return nil, errors.New("its sign-in page has no HTTP address")
	}
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: oauthTime, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Any page can call this port, and none may end the wait.
		if r.URL.Query().Get("state") != asked.Query().Get("state") {
			http.NotFound(w, r)
			return
		}
		const words = "Reeve has the answer. You can close this page.\n"
		w.Header().Set("Content-Length", fmt.Sprint(len(words)))
		_, _ = fmt.Fprint(w, words)
		_ = http.NewResponseController(w).Flush() // The answer counts even if the browser has gone.
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	defer serving.Wait()
	defer func() { _ = server.Close() }()
	show(address)
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case answer := <-answers:
		if answer.Get("code") == "" {
			return nil, fmt.Errorf("it was refused: %s", text.Shorten(text.Line(text.Dotted(answer.Get("error"), answer.Get("error_description"))), 300))
		}
		return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
	}
}
