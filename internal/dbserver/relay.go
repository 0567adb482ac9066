package dbserver

import (
	"context"
	"io"
	"net"
	"regexp"
	"strings"
	"sync"
)

// Relay stands before a server, and can take it away from its clients.
type Relay struct {
	server *Server
	addr   string

	ctx   context.Context
	close context.CancelFunc
	wg    sync.WaitGroup

	mu       sync.Mutex
	mended   chan struct{} // closed by the next Mend
	cut      bool
	silent   bool
	trap     *regexp.Regexp
	clients  map[net.Conn]bool
	peak     int
	requests int
}

// Relay listens on a free loopback port.
func (s *Server) Relay() (*Relay, error) {
	r := &Relay{mended: make(chan struct{}), clients: map[net.Conn]bool{}}
	r.ctx, r.close = context.WithCancel(context.Background())
	l, err := new(net.ListenConfig).Listen(r.ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		r.close()
		return nil, err
	}
	r.server, r.addr = s, l.Addr().String()
	context.AfterFunc(r.ctx, func() { _ = l.Close() })
	r.wg.Go(func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			r.wg.Go(func() { r.serve(client) })
		}
	})
	return r, nil
}

// URL makes one of the server's URLs lead through the relay.
func (r *Relay) URL(direct string) string {
	if r.server.Kind == Postgres {
		direct += "?sslmode=disable" // or each connection would count twice, with its attempt at TLS
	}
	return strings.Replace(direct, r.server.Addr, r.addr, 1)
}

// Close ends all connections.
func (r *Relay) Close() {
	r.close()
	r.wg.Wait()
}

// Cut hangs up on all clients, and on new ones until Mend.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut = true
	for client := range r.clients {
		_ = client.Close()
	}
}

// Silence holds all requests until Mend, as a broken network does.
func (r *Relay) Silence() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.silent = true
}

// Strand hangs up on the next client that sends a request that matches. The server only
// sees it fall silent, and gets the request at Mend.
func (r *Relay) Strand(request *regexp.Regexp) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trap = request
}

// Mend ends all faults, and delivers what they held.
func (r *Relay) Mend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.mended)
	r.mended, r.cut, r.silent, r.trap = make(chan struct{}), false, false, nil
}

// Counts returns the most connections that were open at once, and the requests so far.
func (r *Relay) Counts() (peak, requests int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.peak, r.requests
}

func (r *Relay) serve(client net.Conn) {
	defer client.Close()
	if !r.admit(client) {
		return
	}
	defer r.forget(client)
	server, err := new(net.Dialer).DialContext(r.ctx, "tcp", r.server.Addr)
	if err != nil {
		return
	}
	defer server.Close()
	defer context.AfterFunc(r.ctx, func() { _ = server.Close() })()
	answered := make(chan struct{})
	r.wg.Go(func() {
		defer close(answered)
		defer client.Close()
		_, _ = io.Copy(client, server) // either end may hang up
	})

	for buffer := make([]byte, 64<<10); ; {
		n, err := client.Read(buffer)
		if err != nil {
			return
		}
		held, stranded := r.judge(buffer[:n])
		if stranded {
			_ = client.Close()
		}
		if held != nil {
			select {
			case <-held:
			case <-r.ctx.Done():
			}
		}
		if _, err := server.Write(buffer[:n]); err != nil || stranded {
			<-answered
			return
		}
	}
}

func (r *Relay) admit(client net.Conn) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.cut {
		r.clients[client] = true
		r.peak = max(r.peak, len(r.clients))
	}
	return !r.cut
}

func (r *Relay) forget(client net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.clients, client)
}

// judge returns what a request has to wait for, if anything.
func (r *Relay) judge(request []byte) (held <-chan struct{}, stranded bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests++
	if r.trap != nil && r.trap.Match(request) {
		r.trap = nil
		return r.mended, true
	}
	if r.silent {
		return r.mended, false
	}
	return nil, false
}
