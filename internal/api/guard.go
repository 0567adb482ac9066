package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// MinTokenLength is in bytes. Nothing slows a caller who guesses, so a token has to be random.
const MinTokenLength = 16

// A Role is what a token allows. Each includes those before it.
type Role int

// The roles.
const (
	nobody Role = iota
	Reader
	Admin
)

// readable lists the patterns of the routes that change nothing. Every other route, and every
// path that has none, is for Admin alone. It goes by route, since ccr-syncer's take any method.
var readable = map[string]bool{
	"/version": true, "/list_jobs": true, "/job_status": true, "/job_progress": true, "/job_detail": true, "/get_lag": true,
	"/features": true, "/view": true, "/metrics": true,

	"GET /api/v1/openapi.json": true, "GET /api/v1/nodes": true, "GET /api/v1/recycler": true,
	"GET /api/v1/jobs": true, "GET /api/v1/jobs/{name}": true, "GET /api/v1/jobs/{name}/settings": true,
	"GET /api/v1/jobs/{name}/pending": true,
	"GET /api/v1/jobs/{name}/verify":  true, "GET /api/v1/jobs/{name}/repair": true,
	"GET /api/v1/jobs/{name}/switchover": true, "GET /api/v1/jobs/{name}/failover": true, "GET /api/v1/jobs/{name}/failback": true,

	"GET /api/v1/overview": true, "GET /api/v1/overview/job": true,
}

// A Guard decides who may call which route. The zero value lets in all but foreign web pages.
type Guard struct {
	// Hosts are the names under which a browser may use a daemon that has no tokens.
	Hosts  []string
	tokens []token
}

// A token is kept as a digest, so that comparing it takes the same time whatever its length.
type token struct {
	digest [sha256.Size]byte
	role   Role
}

// Grant gives a role to a token. From the first on, every request needs one.
func (g *Guard) Grant(role Role, text string) error {
	if len(text) < MinTokenLength {
		return fmt.Errorf("a token has fewer than %d characters; make one with 'openssl rand -hex 32'", MinTokenLength)
	} else if has := g.roleOf(text); has != nobody && has != role {
		return errors.New("one token is given for both roles; give each its own")
	}
	g.tokens = append(g.tokens, token{sha256.Sum256([]byte(text)), role})
	return nil
}

// HasTokens reports whether callers have to show one.
func (g Guard) HasTokens() bool { return len(g.tokens) > 0 }

func (g Guard) roleOf(text string) Role {
	digest, role := sha256.Sum256([]byte(text)), int(nobody)
	for _, t := range g.tokens {
		role = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(digest[:], t.digest[:]), int(t.role), role)
	}
	return Role(role)
}

// tokenOf takes a bearer token, or the password of basic authentication, which a browser can send.
func tokenOf(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	if scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(text)
	}
	return ""
}

// Protect stands before all of mux's routes, those added later too.
func (g Guard) Protect(mux *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		needed, patience := Admin, commandTimeout
		if _, pattern := mux.Handler(r); readable[pattern] {
			needed, patience = Reader, readTimeout
		}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Frame-Options", "DENY")
		if status, err := g.admit(r, needed); err != nil {
			refuse(w, r, status, err)
			return
		}
		serveWithin(patience, mux, w, r)
	})
}

func (g Guard) admit(r *http.Request, needed Role) (status int, _ error) {
	if err := g.checkBrowser(r, needed); err != nil || !g.HasTokens() {
		return http.StatusForbidden, err
	}
	switch role := g.roleOf(tokenOf(r)); {
	case role == nobody:
		return http.StatusUnauthorized, errors.New("the token is missing or wrong; send 'Authorization: Bearer TOKEN'")
	case role < needed:
		return http.StatusForbidden, errors.New("the token is read-only; this route needs an admin token")
	}
	return http.StatusOK, nil
}

// refuse answers in the shape that the route's clients know.
func refuse(w http.ResponseWriter, r *http.Request, status int, err error) {
	if status == http.StatusUnauthorized && r.Header.Get("X-Requested-With") != "dashboard" { // which has a prompt of its own
		w.Header()["Www-Authenticate"] = []string{`Bearer realm="dorisync"`, `Basic realm="dorisync"`}
	}
	var reply any = outcome{Error: err.Error()}
	if strings.HasPrefix(r.URL.Path, "/api/") {
		reply = failure{err.Error()}
	}
	writeJSON(w, status, reply)
}
