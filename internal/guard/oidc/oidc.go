// Package oidc asks an OpenID Connect provider who a browser's person is, by the code flow
// with PKCE. It keeps nothing between requests, so any node can finish what another began.
package oidc

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

const (
	maxAnswer = 1 << 20
	patience  = 15 * time.Second
)

// A Client is Reeve, as a provider knows it.
type Client struct {
	Issuer, ID, Secret string
	// Redirect is where the provider sends the browser back to.
	Redirect string
	// TrustEmails takes an address that the provider does not say it has verified.
	TrustEmails bool
}

// An Attempt is the secret of one sign-in, which its browser keeps.
type Attempt string

// NewAttempt returns one that nobody can guess.
func NewAttempt() Attempt { return Attempt(rand.Text()) }

func (a Attempt) derive(use string) string {
	sum := sha256.Sum256([]byte(use + "\x00" + string(a)))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

type provider struct {
	Issuer    string `json:"issuer"`
	Authorize string `json:"authorization_endpoint"`
	Token     string `json:"token_endpoint"`
	Keys      string `json:"jwks_uri"`
	UserInfo  string `json:"userinfo_endpoint"`
}

// Begin returns the provider's page, at which the person signs in.
func (c Client) Begin(ctx context.Context, a Attempt) (string, error) {
	_, flow, err := c.discover(ctx)
	if err != nil {
		return "", err
	}
	return flow.AuthCodeURL(a.derive("state"), oauth2.S256ChallengeOption(a.derive("verifier")), oauth2.SetAuthURLParam("nonce", a.derive("nonce"))), nil
}

// Finish takes the query that the browser has come back with, and returns whose browser it is.
func (c Client) Finish(ctx context.Context, a Attempt, query url.Values) (u access.User, err error) {
	switch {
	case a == "" || query.Get("state") != a.derive("state"):
		return u, refused(errors.New("it did not begin in this browser, or took too long"))
	case query.Has("error"):
		return u, refused(fmt.Errorf("the provider says %.200q", cmp.Or(query.Get("error_description"), query.Get("error"))))
	}
	p, flow, err := c.discover(ctx)
	if err != nil {
		return u, err
	}
	token, err := flow.Exchange(context.WithValue(ctx, oauth2.HTTPClient, web()), query.Get("code"), oauth2.VerifierOption(a.derive("verifier")))
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Its whole answer may repeat the client's secret.
		return u, refused(fmt.Errorf("the provider did not take the code (%.60q)", cmp.Or(answer.ErrorCode, answer.Response.Status)))
	} else if err != nil {
		return u, unavailable(err)
	}
	var keys keySet
	if err := get(ctx, p.Keys, "", &keys); err != nil {
		return u, err
	}
	signed, _ := token.Extra("id_token").(string)
	who, err := keys.open(signed)
	if err == nil {
		err = who.check(c.Issuer, c.ID, a.derive("nonce"), time.Now())
	}
	if err != nil {
		return u, refused(err)
	}
	// The standard has the address told here. Most providers put it in the token too, but Okta not whether it is verified.
	if (who.Email == "" || who.Verified == nil && !c.TrustEmails) && p.UserInfo != "" {
		var told claims
		if err := get(ctx, p.UserInfo, token.AccessToken, &told); err != nil {
			return u, err
		} else if told.Subject == who.Subject && told.Email != "" {
			who.Email, who.Verified = told.Email, told.Verified
		}
	}
	return c.userOf(who)
}

func (c Client) userOf(who claims) (access.User, error) {
	email, err := access.ParseEmail(who.Email)
	if err != nil {
		return access.User{}, refused(errors.New("the provider gave no email address in ASCII"))
	}
	// Some send a string.
	if verified := fmt.Sprint(who.Verified); verified != "true" && (who.Verified != nil || !c.TrustEmails) {
		return access.User{}, hint.With(refused(fmt.Errorf("the provider has not verified %s", email)),
			"Verify it there. For a provider that never says, the operator can set server.oidc.trust_emails.")
	}
	return access.User{Email: email, Issuer: c.Issuer, Subject: who.Subject}, nil
}

func (c Client) discover(ctx context.Context) (p provider, flow *oauth2.Config, err error) {
	where, err := url.JoinPath(c.Issuer, ".well-known/openid-configuration")
	if err == nil {
		err = get(ctx, where, "", &p)
	}
	if err != nil {
		return p, nil, err
	}
	if p.Issuer != c.Issuer {
		return p, nil, hint.With(unavailable(fmt.Errorf("it calls itself %.200q", p.Issuer)), "Set server.oidc.issuer to exactly that.")
	}
	return p, &oauth2.Config{
		ClientID: c.ID, ClientSecret: c.Secret, RedirectURL: c.Redirect, Scopes: []string{"openid", "email"},
		Endpoint: oauth2.Endpoint{AuthURL: p.Authorize, TokenURL: p.Token},
	}, cmp.Or(checkEncrypted(p.Authorize), checkEncrypted(p.Token))
}

func checkEncrypted(address string) error {
	if u, err := url.Parse(address); err != nil || u.Scheme != "https" && (u.Scheme != "http" || !access.IsLoopback(u.Hostname())) {
		return unavailable(fmt.Errorf("%.200q is not an HTTPS address", address))
	}
	return nil
}

func web() *http.Client {
	return &http.Client{Timeout: patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

func get(ctx context.Context, address, bearer string, into any) error {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err = cmp.Or(checkEncrypted(address), err); err != nil {
		return err
	}
	if bearer != "" {
		r.Header.Set("Authorization", "Bearer "+bearer)
	}
	answer, err := web().Do(r)
	if err != nil {
		return unavailable(err)
	}
	defer func() { _ = answer.Body.Close() }()
	if answer.StatusCode != http.StatusOK {
		return unavailable(fmt.Errorf("%s answers %d", address, answer.StatusCode))
	}
	if err := json.NewDecoder(text.LimitSize(answer.Body, "the answer", maxAnswer)).Decode(into); err != nil {
		return unavailable(fmt.Errorf("%s: %w", address, err))
	}
	return nil
}

func refused(why error) error {
	return hint.With(hint.Forbidden.Refusef("the sign-in failed: %w", why), "Sign in again.")
}

func unavailable(why error) error {
	return hint.With(hint.Unavailable.Mark(fmt.Errorf("the sign-in provider can't be used: %w", why)), "Check server.oidc in the server's settings.")
}
