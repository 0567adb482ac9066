// Package proxy stands between a client and a Doris cluster, counts the calls that pass,
// and spoils the ones it is told to.
//
// It needs to parse only requests. All three protocols carry one call at a time on a connection,
// so the first bytes that come back after a request are its reply.
package proxy

import (
	"bufio"
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
)

// Call is a request that reached the proxy.
type Call struct {
	Listener string // the name given to Listen
	Text     string // a Thrift method, a SQL statement, or an HTTP method and URL
	Accepted bool   // the server replied, and not with a SQL error
}

// Proxy is a set of listeners that share their faults and their record of calls.
type Proxy struct {
	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup

	mu      sync.Mutex
	calls   []Call
	faults  []*Fault
	refused map[string]bool
	links   map[*link]string // to the listener's name
	peak    int
}

// New returns a proxy with no listeners.
func New() *Proxy {
	ctx, cancel := context.WithCancel(context.Background())
	return &Proxy{ctx: ctx, cancel: cancel, refused: map[string]bool{}, links: map[*link]string{}}
}

// Close stops the listeners and cuts every connection. Held calls are never delivered.
func (p *Proxy) Close() {
	p.cancel()
	p.wg.Wait()
}

// Listen forwards a free loopback port, which it returns, to upstream.
func (p *Proxy) Listen(name string, protocol Protocol, upstream string) (int, error) {
	l, err := new(net.ListenConfig).Listen(p.ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	p.wg.Go(func() {
		<-p.ctx.Done()
		_ = l.Close()
	})
	p.wg.Go(func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			p.wg.Go(func() { p.serve(name, protocol, client, upstream) })
		}
	})
	return l.Addr().(*net.TCPAddr).Port, nil
}

// Refuse cuts the connections of the named listeners, and hangs up on new ones until Clear.
// The ports stay bound, so that no other process can take them meanwhile.
func (p *Proxy) Refuse(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refused[name] = true
	for l, listener := range p.links {
		if listener == name {
			l.cut()
		}
	}
}

// Calls returns every call so far, oldest first.
func (p *Proxy) Calls() []Call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.calls)
}

// Peak returns the most connections that were open at once.
func (p *Proxy) Peak() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.peak
}

// A link is one client's connection and the connection made for it.
type link struct {
	client, server net.Conn
	// onReply sees the start of the reply to the call in flight, and returns what to send for it.
	onReply atomic.Pointer[func(start []byte) ([]byte, error)]
	ended   chan struct{} // closed when no more replies can come
}

func (l *link) cut() {
	_ = l.client.Close()
	_ = l.server.Close()
}

func (p *Proxy) serve(name string, protocol Protocol, client net.Conn, upstream string) {
	server, err := new(net.Dialer).DialContext(p.ctx, "tcp", upstream)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server, ended: make(chan struct{})}
	defer l.cut()
	if !p.admit(l, name) {
		return
	}
	defer p.forget(l)
	defer context.AfterFunc(p.ctx, l.cut)()
	p.wg.Go(l.relayReplies)

	for in := bufio.NewReader(client); ; {
		req, err := protocol.read(p.ctx, in)
		if err != nil || p.forward(l, name, protocol, req) != nil {
			return
		}
	}
}

func (p *Proxy) admit(l *link, name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.refused[name] {
		p.links[l] = name
		p.peak = max(p.peak, len(p.links))
	}
	return !p.refused[name]
}

func (p *Proxy) forget(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}

func (l *link) relayReplies() {
	defer close(l.ended)
	defer l.cut()
	buf := make([]byte, 16<<10)
	for {
		n, err := l.server.Read(buf)
		if err != nil {
			return
		}
		reply := buf[:n]
		if hook := l.onReply.Swap(nil); hook != nil {
			if reply, err = (*hook)(reply); err != nil {
				return
			}
		}
		if _, err := l.client.Write(reply); err != nil {
			return
		}
	}
}

// forward sends one request on, or does to it what a fault says. An error ends the link.
func (p *Proxy) forward(l *link, name string, protocol Protocol, req request) error {
	if req.text == "" {
		_, err := l.server.Write(req.raw)
		return err
	}
	index, fault := p.record(Call{Listener: name, Text: req.text})
	if fault == nil {
		fault = &Fault{Action: pass}
	}
	defer fault.busy.Add(-1)

	switch fault.Action {
	case Drop:
		fault.fire()
		return io.EOF
	case Answer:
		fault.fire()
		return protocol.refuse(p.ctx, l.client, req, fault.Status)
	case Hold:
		fault.fire()
		if !fault.wait(p.ctx) {
			return io.EOF
		}
	}

	replied := make(chan struct{})
	l.onReply.Store(new(func(start []byte) ([]byte, error) {
		defer close(replied)
		p.setAccepted(index, protocol.accepted(start))
		return fault.spoilReply(p.ctx, req, start, l.server)
	}))
	if _, err := l.server.Write(req.raw); err != nil || fault.Action == pass {
		return err
	}
	// The client may be dead by now. Its call must still reach the server and run.
	select {
	case <-replied:
	case <-l.ended:
	}
	return nil
}

func (p *Proxy) record(c Call) (int, *Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls = append(p.calls, c)
	for _, f := range p.faults {
		if f.takes(c.Text) {
			return len(p.calls) - 1, f
		}
	}
	return len(p.calls) - 1, nil
}

func (p *Proxy) setAccepted(index int, accepted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls[index].Accepted = accepted
}
