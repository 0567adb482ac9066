package api

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"
)

// docs/security.md states these.
const (
	// A job with a thousand host mappings needs a tenth of maxBody.
	maxBody    = 1 << 20
	maxHeaders = 32 << 10

	headerTimeout  = 10 * time.Second // for the TLS handshake, and again for the headers
	requestTimeout = 30 * time.Second // for headers and body
	replyTimeout   = 30 * time.Second // for a client to take a reply that is ready
	idleTimeout    = 2 * time.Minute

	readTimeout    = time.Minute
	commandTimeout = 35 * time.Minute // beyond that of /desync, which is the slowest
)

// NewServer returns a server that bounds what a client can make it hold or wait for.
func NewServer(handler http.Handler, log *slog.Logger) *http.Server {
	const slack = 4096 // that net/http adds to MaxHeaderBytes
	return &http.Server{
		Handler: handler, MaxHeaderBytes: maxHeaders - slack, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, WriteTimeout: replyTimeout, IdleTimeout: idleTimeout,
	}
}

// serveWithin bounds a request's body, and the time that its route may take.
func serveWithin(patience time.Duration, route http.Handler, w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeoutCause(r.Context(), patience, fmt.Errorf("the request took longer than the limit of %s", patience))
	defer cancel()
	allowReply(w, patience)
	r = r.WithContext(ctx)
	if r.Body = http.MaxBytesReader(w, r.Body, maxBody); r.ContentLength > maxBody {
		r.Body = oversized{}
	}
	route.ServeHTTP(w, r)
}

// allowReply gives a reply that is ready after wait its time on the wire.
func allowReply(w http.ResponseWriter, wait time.Duration) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(wait + replyTimeout)) // a recorder has none
}

// oversized is a body that is announced as too large, and so is refused before it is sent.
type oversized struct{}

func (oversized) Read([]byte) (int, error) { return 0, &http.MaxBytesError{Limit: maxBody} }
func (oversized) Close() error             { return nil }
