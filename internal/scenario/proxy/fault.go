package proxy

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/dorisync/dorisync/internal/doris/wire"
)

// Action is what a fault does to a call.
type Action int

// The actions.
const (
	pass        Action = iota
	Drop               // cut the connection; the server never sees the call
	Lose               // let the server run the call, and cut the connection in place of the reply
	Hold               // keep the call until Clear, then deliver it, even if its client has died
	HoldReply          // let the server run the call, and keep the reply until Clear
	Answer             // reply with Status; the server never sees the call
	Rewrite            // pass each record in the reply of getBinlog through Edit
	Repeat             // let the server run a Thrift call twice, and pass on the second reply
	RepeatReply        // pass on the reply to a Thrift call twice
)

// Forever is the Times of a fault that spoils every matching call until Clear.
const Forever = -1

// Fault spoils some of the calls whose text matches Pattern.
type Fault struct {
	Pattern *regexp.Regexp
	Action  Action
	Skip    int                               // matching calls to let through first
	Times   int                               // matching calls to spoil after those
	Status  wire.Status                       // for Answer; SQL and HTTP use only its text
	Edit    func(*wire.Binlog) (changed bool) // for Rewrite, which fires at each change
	OnFire  func()                            // if set, runs before the client can notice the fault

	seen     int // guarded by Proxy.mu
	fired    atomic.Int64
	busy     atomic.Int64
	released chan struct{}
}

// Inject arms a fault. Of several that would take a call, the oldest does.
func (p *Proxy) Inject(f *Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f.released = make(chan struct{})
	p.faults = append(p.faults, f)
}

// Clear disarms every fault, releases what they hold, and ends all refusals.
func (p *Proxy) Clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.faults {
		close(f.released)
	}
	p.faults = nil
	clear(p.refused)
}

// Remove is Clear for one fault.
func (p *Proxy) Remove(f *Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if at := slices.Index(p.faults, f); at >= 0 {
		p.faults = slices.Delete(p.faults, at, at+1)
		close(f.released)
	}
}

// Fired counts the calls that the fault has spoiled.
func (f *Fault) Fired() int { return int(f.fired.Load()) }

// Busy reports whether a call that the fault took is still held, or waits for its reply.
func (f *Fault) Busy() bool { return f.busy.Load() > 0 }

func (f *Fault) takes(text string) bool {
	if !f.Pattern.MatchString(text) {
		return false
	}
	f.seen++
	if f.seen <= f.Skip || f.Times != Forever && f.seen > f.Skip+f.Times {
		return false
	}
	f.busy.Add(1)
	return true
}

// spoilReply returns what the client gets for the start of a reply. An error ends the link.
func (f *Fault) spoilReply(ctx context.Context, req request, start []byte, server io.ReadWriter) ([]byte, error) {
	replies := io.MultiReader(bytes.NewReader(start), server)
	switch f.Action {
	case Lose, HoldReply:
		if f.fire(); f.Action == Lose || !f.wait(ctx) {
			return nil, io.EOF
		}
	case Repeat, RepeatReply:
		f.fire()
		in := bufio.NewReader(replies)
		reply, err := Thrift{}.read(ctx, in)
		if err != nil || f.Action == RepeatReply {
			return bytes.Repeat(reply.raw, 2), err
		} else if _, err := server.Write(req.raw); err != nil {
			return nil, err
		}
		reply, err = Thrift{}.read(ctx, in)
		return reply.raw, err
	case Rewrite:
		return rewriteBinlogs(ctx, replies, func(record *wire.Binlog) {
			if f.Edit(record) {
				f.fire()
			}
		})
	}
	return start, nil
}

func (f *Fault) fire() {
	if f.OnFire != nil {
		f.OnFire()
	}
	f.fired.Add(1)
}

func (f *Fault) wait(ctx context.Context) (released bool) {
	select {
	case <-f.released:
		return true
	case <-ctx.Done():
		return false
	}
}
