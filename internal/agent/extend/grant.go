package extend

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// A grantee gets a connection's tokens with no person, and keeps them only in memory. Its
// credentials go to the issuer in the settings, and never to one that the server alone names.
type grantee struct {
	server Server
	learn  func(token string)

	mu    sync.Mutex
	token *oauth2.Token
	// issuer is nil until the server has asked for a token.
	issuer   *oauthex.AuthServerMeta
	resource string
	scopes   []string
}

// TokenSource implements auth.OAuthHandler.
func (g *grantee) TokenSource(ctx context.Context) (oauth2.TokenSource, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.token == nil {
		return nil, nil
	}
	if !g.token.Valid() {
		if err := g.fetch(ctx); err != nil {
			return nil, err
		}
	}
	return oauth2.StaticTokenSource(g.token), nil
}

// Authorize implements auth.OAuthHandler.
func (g *grantee) Authorize(ctx context.Context, _ *http.Request, refusal *http.Response) error {
	defer func() { _ = refusal.Body.Close() }()
	g.mu.Lock()
	defer g.mu.Unlock()
	var asked map[string]string
	challenges, _ := oauthex.ParseWWWAuthenticate(refusal.Header.Values("WWW-Authenticate")) // The usual places are tried without.
	for _, c := range challenges {
		if c.Scheme == "bearer" {
			asked = c.Params
		}
	}
	if refusal.StatusCode != http.StatusUnauthorized && asked["error"] != "insufficient_scope" {
		return errors.New("it refuses: " + http.StatusText(refusal.StatusCode))
	}
	g.scopes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.scopes, strings.Fields(asked["scope"])))))
	if g.issuer == nil {
		if err := g.discover(ctx, asked["resource_metadata"]); err != nil {
			return signInError{err}
		}
	}
	return g.fetch(ctx)
}

// credentialClient follows no redirect, which would take the credentials along.
func credentialClient() *http.Client {
	return &http.Client{Timeout: oauthTime, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// discover reads what the server's own origin says of it, and then the issuer's metadata.
func (g *grantee) discover(ctx context.Context, pointer string) (err error) {
	const known = "/.well-known/oauth-protected-resource"
	address, issuer := g.server.URL, g.server.Defined.OAuth.Issuer
	origin := originOf(address)
	said := &oauthex.ProtectedResourceMetadata{Resource: address}
	for _, place := range [][2]string{{pointer, address}, {origin + known + strings.TrimPrefix(address, origin), address}, {origin + known, origin}} {
		if originOf(place[0]) != origin {
			continue
		}
		if found, err := oauthex.GetProtectedResourceMetadata(ctx, place[0], place[1], credentialClient()); err == nil && found != nil {
			said = found
			break
		}
	}
	same := func(other string) bool { return strings.TrimSuffix(other, "/") == strings.TrimSuffix(issuer, "/") }
	if named := said.AuthorizationServers; len(named) > 0 && !slices.ContainsFunc(named, same) {
		return hint.With(fmt.Errorf("it takes tokens from %q, which its settings don't name", text.Shorten(named[0], 300)),
			"If that is where your client is registered, set it as oauth.issuer. Its credentials go nowhere else.")
	} else if issuer == "" {
		return hint.With(errors.New("it does not say where its tokens come from"), "Set oauth.issuer to the address of its authorization server.")
	}
	if g.resource = said.Resource; len(g.scopes) == 0 {
		g.scopes = said.ScopesSupported
	}
	if g.issuer, err = auth.GetAuthServerMetadata(ctx, issuer, credentialClient()); err == nil && g.issuer == nil {
		return hint.With(errors.New("its authorization server has no metadata"), "Check oauth.issuer.")
	}
	return err
}

func (g *grantee) fetch(ctx context.Context) error {
	given := g.server.Defined.OAuth
	request := clientcredentials.Config{
		ClientID: given.ClientID, ClientSecret: given.ClientSecret, TokenURL: g.issuer.TokenEndpoint, Scopes: g.scopes,
		AuthStyle: oauth2.AuthStyleInHeader, EndpointParams: url.Values{"resource": {g.resource}},
	}
	if len(given.Scopes) > 0 {
		request.Scopes = given.Scopes
	}
	if methods := g.issuer.TokenEndpointAuthMethodsSupported; given.PrivateKey != "" || slices.Contains(methods, "client_secret_post") && !slices.Contains(methods, "client_secret_basic") {
		request.AuthStyle = oauth2.AuthStyleInParams
	}
	err := checkPrivate(request.TokenURL)
	if err == nil && given.PrivateKey != "" {
		var signed string
		signed, err = assertion(given.PrivateKey, given.ClientID, g.issuer.Issuer)
		request.EndpointParams.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		request.EndpointParams.Set("client_assertion", signed)
	}
	if err == nil && given.Grant == config.TokenExchange {
		var grant string
		grant, err = g.exchange(ctx, request.Scopes)
		request.EndpointParams.Set("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer")
		request.EndpointParams.Set("assertion", grant)
	}
	var token *oauth2.Token
	if err == nil {
		token, err = request.Token(context.WithValue(ctx, oauth2.HTTPClient, credentialClient()))
	}
	if err != nil {
		return signInError{hint.With(fmt.Errorf("no token was granted: %w", err), "Check the oauth keys of %s in the settings.", g.server.Name)}
	}
	g.token = token
	g.learn(token.AccessToken)
	return nil
}

// exchange has the identity provider turn an ID token into a grant for the issuer (RFC 8693).
func (g *grantee) exchange(ctx context.Context, scopes []string) (string, error) {
	given := g.server.Defined.OAuth
	if err := checkPrivate(given.IDPTokenURL); err != nil {
		return "", err
	}
	client := &oauthex.ClientCredentials{ClientID: given.IDPClientID}
	if given.IDPClientSecret != "" {
		client.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: given.IDPClientSecret}
	}
	grant, err := oauthex.ExchangeToken(ctx, given.IDPTokenURL, &oauthex.TokenExchangeRequest{
		RequestedTokenType: oauthex.TokenTypeIDJAG, Audience: g.issuer.Issuer, Resource: g.resource, Scope: scopes,
		SubjectToken: given.IDToken, SubjectTokenType: oauthex.TokenTypeIDToken,
	}, client, credentialClient())
	if err != nil {
		return "", err
	}
	g.learn(grant.AccessToken)
	return grant.AccessToken, nil
}

// checkPrivate refuses an address to which credentials would cross a network unencrypted.
func checkPrivate(address string) error {
	u, err := url.Parse(address)
	if err == nil && (u.Scheme == "https" || u.Scheme == "http" && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())) {
		return nil
	}
	return fmt.Errorf("the token endpoint %q is not HTTPS", config.BareURL(address))
}
