package api

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"reeve/internal/guard/access"
	"reeve/internal/guard/oidc"
	"reeve/internal/platform/hint"
)

const (
	// PathOIDC begins a sign-in at the provider. Its query may name a tenant, and the next page.
	PathOIDC     = "/signin/oidc"
	pathCallback = PathOIDC + "/callback"
	// attemptLife is how long a person has at the provider.
	attemptLife = 10 * time.Minute
	// Each attempt asks the provider, so each address gets only so many.
	attemptsPerSecond, attemptBurst = 5, 100
)

// signInAt returns the path that signs a browser in and brings it back, or "" if there is no provider.
func (s *Server) signInAt(r *http.Request) string {
	if s.settings().OIDC.Issuer == "" {
		return ""
	} else if strings.HasPrefix(r.URL.Path, "/signin") {
		return PathOIDC
	}
	return PathOIDC + "?next=" + url.QueryEscape(r.URL.RequestURI())
}

func (s *Server) oidcClient(r *http.Request) (oidc.Client, error) {
	o := s.settings().OIDC
	switch {
	case o.Issuer == "" || o.ClientID == "":
		return oidc.Client{}, hint.With(hint.NotFound.Refusef("this server has no sign-in provider"), "Set issuer and client_id under server.oidc in its settings.")
	case !s.failures.allow("oidc "+peer(r), attemptsPerSecond, attemptBurst):
		return oidc.Client{}, hint.With(hint.TooMany.Refusef("too many sign-ins have come from this address"), "Wait a moment.")
	}
	return oidc.Client{Issuer: o.Issuer, ID: o.ClientID, Secret: s.node.Key(o.ClientSecretEnv), Redirect: s.url(r) + pathCallback, TrustEmails: o.TrustEmails}, nil
}

// attemptCookie holds a sign-in while the browser is at the provider.
func (s *Server) attemptCookie(r *http.Request) *http.Cookie {
	c := s.cookie(r)
	c.Name, c.MaxAge = c.Name+"-oidc", int(attemptLife.Seconds())
	return c
}

func (s *Server) beginOIDC(w http.ResponseWriter, r *http.Request) error {
	client, err := s.oidcClient(r)
	if err != nil {
		return err
	}
	attempt, kept := oidc.NewAttempt(), url.Values{}
	if tenant := r.URL.Query().Get("tenant"); tenant != "" {
		if tenant, err = access.ParseTenant(tenant); err != nil {
			return err
		}
		kept.Set("tenant", tenant)
	}
	page, err := client.Begin(r.Context(), attempt)
	if err != nil {
		return err
	}
	kept.Set("attempt", string(attempt))
	kept.Set("next", nextOf(r.URL.Query()))
	c := s.attemptCookie(r)
	c.Value = kept.Encode()
	http.SetCookie(w, c)
	http.Redirect(w, r, page, http.StatusSeeOther)
	return nil
}

func (s *Server) finishOIDC(w http.ResponseWriter, r *http.Request) error {
	client, err := s.oidcClient(r)
	if err != nil {
		return err
	}
	var kept url.Values
	spent := s.attemptCookie(r)
	if c, err := r.Cookie(spent.Name); err == nil {
		kept, _ = url.ParseQuery(c.Value) // One that can't be read has no attempt.
	}
	spent.MaxAge = -1
	http.SetCookie(w, spent)
	user, err := client.Finish(r.Context(), oidc.Attempt(kept.Get("attempt")), r.URL.Query())
	if err != nil {
		return err
	}
	tenants, err := s.door.TenantsOf(r.Context(), user.Email)
	if wanted := kept.Get("tenant"); wanted != "" {
		tenants = slices.DeleteFunc(tenants, func(name string) bool { return name != wanted })
	}
	switch {
	case err != nil:
		return err
	case len(tenants) == 0:
		return hint.With(hint.Forbidden.Refusef("%s has not been invited", user.Email), "Ask an admin of your team to run: reeve member invite %s", user.Email)
	case len(tenants) > 1 && s.options.Choose != nil:
		return s.options.Choose(w, r, tenants, nextOf(kept))
	}
	c := s.cookie(r)
	if c.Value, err = s.door.Vouched(r.Context(), user, tenants[0]); err != nil {
		return err
	}
	http.SetCookie(w, c)
	http.Redirect(w, r, nextOf(kept), http.StatusSeeOther)
	return nil
}

// nextOf returns the page that a sign-in leads to, which is always one of the server's.
func nextOf(query url.Values) string {
	if next := query.Get("next"); access.IsOwnPath(next) {
		return next
	}
	return "/"
}
