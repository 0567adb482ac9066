package proxy

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
)

// A bench is a Thrift server that counts the commits it runs, behind a proxy.
type bench struct {
	*Proxy
	addr    string
	client  *wire.Client
	commits atomic.Int64
}

func newBench(t *testing.T) *bench {
	b := &bench{Proxy: New(), client: wire.NewClient(4)}
	t.Cleanup(b.Close)
	t.Cleanup(b.client.Close)
	var server wire.Server
	wire.Handle(&server, "commitTxn", func(context.Context, *wire.CommitTxnRequest) (*wire.Result, error) {
		b.commits.Add(1)
		return &wire.Result{}, nil
	})
	wire.Handle(&server, "getBinlog", func(context.Context, *wire.GetBinlogRequest) (*wire.GetBinlogResult, error) {
		return &wire.GetBinlogResult{Binlogs: []wire.Binlog{{CommitSeq: 1, Data: strings.Repeat("x", 1<<16)}, {CommitSeq: 2}}}, nil
	})
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(t.Context(), l) }()
	port, err := b.Listen("rpc", Thrift{}, l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	b.addr = fmt.Sprint("127.0.0.1:", port)
	return b
}

func (b *bench) commit(ctx context.Context) string {
	res, err := wire.Call[wire.Result](ctx, b.client, b.addr, "commitTxn", &wire.CommitTxnRequest{TxnID: 7})
	if err != nil {
		return "cut"
	}
	return fmt.Sprint(res.Status.Code)
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until " + what)
		}
	}
}

func TestFaultsSpoilTheChosenCalls(t *testing.T) {
	for _, tc := range []struct {
		name    string
		fault   *Fault
		replies string
		commits int64
		fired   int
	}{
		{"drop", &Fault{Action: Drop, Skip: 1, Times: 1}, "0 cut 0", 2, 1},
		{"lose", &Fault{Action: Lose, Times: 2}, "cut cut 0", 3, 2},
		{"answer", &Fault{Action: Answer, Skip: 1, Times: Forever, Status: wire.Status{Code: wire.NotMaster}}, "0 73 73", 1, 2},
		{"too late", &Fault{Action: Drop, Skip: 3, Times: 1}, "0 0 0", 3, 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			b := newBench(t)
			b.Inject(&Fault{Pattern: regexp.MustCompile("beginTxn"), Action: Drop, Times: Forever})
			tc.fault.Pattern = regexp.MustCompile("commitTxn")
			b.Inject(tc.fault)
			replies := b.commit(t.Context()) + " " + b.commit(t.Context()) + " " + b.commit(t.Context())
			if replies != tc.replies || b.commits.Load() != tc.commits || tc.fault.Fired() != tc.fired || len(b.Calls()) != 3 {
				t.Errorf("replies %q, %d commits, fired %d, calls %v; want %q, %d, %d and 3 calls",
					replies, b.commits.Load(), tc.fault.Fired(), b.Calls(), tc.replies, tc.commits, tc.fired)
			}
		})
	}
}

func TestHeldCallOutlivesItsClient(t *testing.T) {
	b := newBench(t)
	ctx, die := context.WithCancel(t.Context())
	defer die()
	fault := &Fault{Pattern: regexp.MustCompile("commitTxn"), Action: Hold, Times: 1, OnFire: die}
	b.Inject(fault)
	if reply := b.commit(ctx); reply != "cut" || b.commits.Load() != 0 || !fault.Busy() {
		t.Fatalf("while held: reply %q, %d commits, busy %v", reply, b.commits.Load(), fault.Busy())
	}
	b.Clear()
	await(t, "the call is answered", func() bool { return !fault.Busy() })
	if b.commits.Load() != 1 {
		t.Errorf("%d commits after the release, want 1", b.commits.Load())
	}
}

func TestHeldReplyArrivesAfterClear(t *testing.T) {
	b := newBench(t)
	fault := &Fault{Pattern: regexp.MustCompile("commitTxn"), Action: HoldReply, Times: 1}
	b.Inject(fault)
	reply := make(chan string, 1)
	go func() { reply <- b.commit(t.Context()) }()
	await(t, "the fault fires", func() bool { return fault.Fired() == 1 })
	if b.commits.Load() != 1 || len(reply) != 0 {
		t.Fatalf("while held: %d commits and %d replies, want 1 and 0", b.commits.Load(), len(reply))
	}
	b.Clear()
	if got := <-reply; got != "0" {
		t.Errorf("reply %q, want 0", got)
	}
}

func TestRewriteEditsALongReply(t *testing.T) {
	b := newBench(t)
	fault := &Fault{Pattern: regexp.MustCompile("getBinlog"), Action: Rewrite, Times: Forever, Edit: func(r *wire.Binlog) bool {
		r.CommitSeq *= r.CommitSeq
		return r.CommitSeq > 1
	}}
	b.Inject(fault)
	res, err := wire.Call[wire.GetBinlogResult](t.Context(), b.client, b.addr, "getBinlog", &wire.GetBinlogRequest{})
	if err != nil {
		t.Fatal(err)
	}
	if len(res.Binlogs[0].Data) != 1<<16 || res.Binlogs[1].CommitSeq != 4 || fault.Fired() != 1 {
		t.Errorf("%d bytes, then %+v; fired %d times", len(res.Binlogs[0].Data), res.Binlogs[1], fault.Fired())
	}
}

func TestRefuseCutsOldAndNewConnections(t *testing.T) {
	b := newBench(t)
	replies := b.commit(t.Context())
	b.Refuse("rpc")
	replies += " " + b.commit(t.Context()) + " " + b.commit(t.Context())
	b.Clear()
	if replies += " " + b.commit(t.Context()); replies != "0 cut cut 0" {
		t.Errorf("replies %q, want 0 cut cut 0", replies)
	}
}

func TestMySQLTellsStatementsFromOtherPackets(t *testing.T) {
	for packet, want := range map[string]string{
		"\x0f\x00\x00\x00\x03/* a */ BACKUP": "BACKUP",
		"\x05\x00\x00\x00\x03SHOW":           "SHOW",
		"\x05\x00\x00\x01\x03root":           "", // a login
		"\x01\x00\x00\x00\x0e":               "", // a ping
	} {
		req, err := MySQL{}.read(t.Context(), bufio.NewReader(strings.NewReader(packet+"next")))
		if err != nil || req.text != want || string(req.raw) != packet {
			t.Errorf("%q: text %q, raw %q, error %v; want text %q", packet, req.text, req.raw, err, want)
		}
	}
	var refusal bytes.Buffer
	if err := (MySQL{}).refuse(t.Context(), &refusal, request{}, wire.Status{Messages: []string{"no"}}); err != nil {
		t.Fatal(err)
	}
	if (MySQL{}).accepted(refusal.Bytes()) || !(MySQL{}).accepted([]byte("\x07\x00\x00\x01\x00\x00\x00\x02\x00\x00\x00")) {
		t.Error("an error packet and an OK packet are not told apart")
	}
}

func TestHTTPCallsAreRelayedAndNamed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.FormValue("file"))
	}))
	defer server.Close()
	p := New()
	defer p.Close()
	port, err := p.Listen("be", HTTP{}, server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/get?file=a", port), nil)
	res, err := server.Client().Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	body, _ := io.ReadAll(res.Body)
	if calls := p.Calls(); string(body) != "a" || len(calls) != 1 || calls[0] != (Call{"be", "GET /get?file=a", true}) {
		t.Errorf("body %q, calls %v", body, calls)
	}
}
