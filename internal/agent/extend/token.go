package extend

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"reeve/internal/guard/secret"
	"reeve/internal/platform/hint"
)

// ErrSignIn is the failure of a server that wants a person to sign in.
var ErrSignIn = errors.New("it wants you to sign in")

// A signInError is an ErrSignIn as it was before the transport wrapped it.
type signInError struct{ error }

func (e signInError) Unwrap() error { return e.error }

// oauthTime bounds each request to an authorization server.
const oauthTime = 30 * time.Second

// Logins keeps the OAuth tokens of servers in the vault. Each is for one URL, and is sent to
// no other. A nil one has none.
type Logins struct {
	Vault *secret.Vault
	// Dir has the lock by which processes take turns, as a refresh token may be good only once.
	Dir string
	// Learn is told each token, to mask it.
	Learn func(...string)
}

// A login is all that it takes to use a token, and to renew it.
type login struct {
	Config oauth2.Config `json:"config"`
	Token  oauth2.Token  `json:"token"`
	// Resource is what the token was asked for.
	Resource string `json:"resource,omitempty"`
	// Wanted are the scopes that the server has missed, for the next sign-in.
	Wanted []string `json:"wanted,omitempty"`
}

// refresh names the resource, as MCP demands of every request for a token. An oauth2.Config can't.
func (l login) refresh(ctx context.Context) (*oauth2.Token, error) {
	params := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {l.Token.RefreshToken}}
	if l.Resource != "" {
		params.Set("resource", l.Resource)
	}
	request := clientcredentials.Config{
		ClientID: l.Config.ClientID, ClientSecret: l.Config.ClientSecret,
		TokenURL: l.Config.Endpoint.TokenURL, AuthStyle: l.Config.Endpoint.AuthStyle, EndpointParams: params,
	}
	return request.Token(ctx)
}

func loginName(s Server) string { return fmt.Sprintf("MCP_LOGIN_%.8X", sha256.Sum256([]byte(s.URL))) }

// Has reports whether a person has signed in to a server.
func (ls *Logins) Has(s Server) bool {
	entries, _ := ls.Vault.List() // A vault that can't be read holds nothing of use.
	return s.URL != "" && slices.ContainsFunc(entries, func(e secret.Entry) bool { return e.Name == loginName(s) })
}

// SignOut forgets a server's tokens.
func (ls *Logins) SignOut(ctx context.Context, s Server) error {
	unlock, err := ls.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return ls.Vault.Remove(ctx, loginName(s))
}

// load returns the zero login if there is none.
func (ls *Logins) load(ctx context.Context, s Server) (l login, err error) {
	all, locked := ls.Vault.All(ctx)
	if all[loginName(s)] == "" {
		if ls.Has(s) {
			err = locked
		}
		return l, err
	}
	_ = json.Unmarshal([]byte(all[loginName(s)]), &l) // One that is spoilt is replaced by signing in.
	return l, nil
}

// change has edit alter a server's login, while no other process does.
func (ls *Logins) change(ctx context.Context, s Server, edit func(*login) error) (login, error) {
	unlock, err := ls.lock(ctx)
	if err != nil {
		return login{}, err
	}
	defer unlock()
	l, err := ls.load(ctx, s)
	if err == nil {
		err = edit(&l)
	}
	if err != nil {
		return l, err
	}
	sealed, err := json.Marshal(l)
	if err != nil {
		return l, err
	}
	// The old token may be spent, so the new one is stored whatever becomes of the run.
	return l, ls.Vault.Set(context.WithoutCancel(ctx), loginName(s), string(sealed))
}

func (ls *Logins) lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(ls.Dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(ls.Dir, "logins.lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		switch err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
		case err == nil:
			return func() { _ = file.Close() }, nil
		case !errors.Is(err, syscall.EWOULDBLOCK) || ctx.Err() != nil:
			return nil, errors.Join(err, file.Close())
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// A bearer gives a connection its token, and renews one that has expired or is refused.
type bearer struct {
	logins *Logins
	peer   *peer

	mu    sync.Mutex
	token *oauth2.Token // nil until it is looked for
}

func (ls *Logins) bearer(p *peer) auth.OAuthHandler {
	if ls == nil || p.authorized() {
		return nil
	} else if p.Defined.OAuth.Grant != "" {
		return &grantee{server: p.Server, learn: func(token string) { ls.withhold(p, token) }}
	}
	return &bearer{logins: ls, peer: p}
}

// authorized reports whether the server's own headers say who calls.
func (s Server) authorized() bool {
	for name := range s.Headers {
		if strings.EqualFold(name, "Authorization") {
			return true
		}
	}
	return false
}

// TokenSource implements auth.OAuthHandler.
func (b *bearer) TokenSource(ctx context.Context) (oauth2.TokenSource, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.token == nil {
		l, err := b.logins.load(ctx, b.peer.Server)
		if err != nil {
			return nil, err
		}
		b.take(l)
	}
	if b.token.AccessToken == "" {
		return nil, nil
	}
	if !b.token.Valid() && b.token.RefreshToken != "" {
		if err := b.renew(ctx, b.token.AccessToken); err != nil {
			return nil, err
		}
	}
	return oauth2.StaticTokenSource(b.token), nil
}

func (b *bearer) take(l login) {
	b.token = &l.Token
	b.logins.withhold(b.peer, l.Token.AccessToken, l.Token.RefreshToken, l.Config.ClientSecret)
}

func (ls *Logins) withhold(p *peer, secrets ...string) {
	secrets = slices.DeleteFunc(secrets, func(s string) bool { return len(s) < minWithheld })
	p.learn(secrets...)
	ls.Learn(secrets...)
}

// renew replaces a token, unless another process has done that.
func (b *bearer) renew(ctx context.Context, spent string) error {
	l, err := b.logins.change(ctx, b.peer.Server, func(l *login) error {
		if l.Token.AccessToken != spent && l.Token.Valid() {
			return nil
		} else if l.Token.RefreshToken == "" {
			return b.signIn("")
		}
		// A cancel must not lose the answer, which may hold the only good refresh token.
		ctx := context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{Timeout: oauthTime})
		fresh, err := l.refresh(ctx)
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && slices.Contains([]int{http.StatusBadRequest, http.StatusUnauthorized}, refusal.Response.StatusCode) {
			return b.signIn(" again")
		} else if err != nil {
			return fmt.Errorf("its token could not be renewed: %w", err)
		}
		l.Token = *fresh
		return nil
	})
	if err == nil {
		b.take(l)
	}
	return err
}

func (b *bearer) signIn(how string) error {
	return signInError{hint.With(fmt.Errorf("%w%s", ErrSignIn, how), "A person can do that with: reeve mcp login %s", b.peer.Name)}
}

// Authorize implements auth.OAuthHandler. It opens no browser: nobody may be there.
func (b *bearer) Authorize(ctx context.Context, r *http.Request, refusal *http.Response) error {
	defer func() { _ = refusal.Body.Close() }()
	b.mu.Lock()
	defer b.mu.Unlock()
	if refusal.StatusCode == http.StatusUnauthorized {
		_, spent, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		return b.renew(ctx, spent)
	}
	challenges, _ := oauthex.ParseWWWAuthenticate(refusal.Header.Values("WWW-Authenticate")) // Without any, it is a plain refusal.
	for _, c := range challenges {
		if c.Params["error"] != "insufficient_scope" {
			continue
		}
		_, err := b.logins.change(ctx, b.peer.Server, func(l *login) error {
			l.Wanted = slices.Concat(l.Config.Scopes, strings.Fields(c.Params["scope"]))
			return nil
		})
		return errors.Join(b.signIn(" again, to grant it more"), err)
	}
	return errors.New("it refuses: " + http.StatusText(refusal.StatusCode))
}
