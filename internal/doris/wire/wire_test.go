package wire_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/dorisync/dorisync/internal/doris/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func binary(data []byte) (thrift.TProtocol, *bytes.Buffer) {
	buffer := &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(data)}
	return thrift.NewTBinaryProtocolConf(buffer, nil), buffer.Buffer
}

func TestEncodingIsThrift(t *testing.T) {
	p, out := binary(nil)
	if err := wire.Encode(t.Context(), p, wire.Status{Code: wire.NotMaster, Messages: []string{"x"}}); err != nil {
		t.Fatal(err)
	}
	// i32 field 1 = 73; list field 2 of one string "x"; stop.
	if got, want := hex.EncodeToString(out.Bytes()), "08000100000049"+"0f00020b000000010000000178"+"00"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

type everything struct {
	Flag     bool                      `thrift:"1"`
	Small    int8                      `thrift:"2"`
	Short    int16                     `thrift:"3"`
	Real     float64                   `thrift:"4"`
	Unset    *int64                    `thrift:"5"`
	Zero     *int64                    `thrift:"6"`
	Empty    []int64                   `thrift:"7"`
	Absent   []int64                   `thrift:"8"`
	Blob     []byte                    `thrift:"9"`
	Set      wire.Set[int32]           `thrift:"10"`
	Nested   map[string][]wire.Address `thrift:"11"`
	Optional string                    `thrift:"12,omitempty"`
}

func TestRoundTripKeepsUnsetApartFromEmpty(t *testing.T) {
	want := everything{
		Flag: true, Small: -1, Short: 300, Real: 1.5, Zero: new(int64(0)), Empty: []int64{}, Blob: []byte{},
		Set: wire.Set[int32]{7}, Nested: map[string][]wire.Address{"北": {{Host: "h", Port: 1}}},
	}
	plain, _ := binary(nil)
	for name, p := range map[string]thrift.TProtocol{"binary": plain, "compact": thrift.NewTCompactProtocolConf(thrift.NewTMemoryBuffer(), nil)} {
		var got everything
		if err := errors.Join(wire.Encode(t.Context(), p, want), wire.Decode(t.Context(), p, &got)); err != nil {
			t.Fatal(name, err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(name, diff)
		}
	}
}

func TestUnknownFieldsAreSkipped(t *testing.T) {
	p, _ := binary(nil)
	var got struct {
		Flag     string `thrift:"1"` // of another type
		Optional string `thrift:"12"`
	}
	sent := everything{Flag: true, Nested: map[string][]wire.Address{"a": {{}}}, Optional: "kept"}
	if err := errors.Join(wire.Encode(t.Context(), p, sent), wire.Decode(t.Context(), p, &got)); err != nil || got.Optional != "kept" || got.Flag != "" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestBrokenInputIsAnError(t *testing.T) {
	type tree struct {
		Child *tree   `thrift:"1"`
		List  []int64 `thrift:"2"`
	}
	for name, input := range map[string][]byte{
		"cut short":       {0x0c, 0, 1},
		"too deep":        bytes.Repeat([]byte{0x0c, 0, 1}, 10000),
		"huge list":       {0x0f, 0, 2, 0x0a, 0x7f, 0xff, 0xff, 0xff},
		"list of strings": {0x0f, 0, 2, 0x0b, 0, 0, 0, 1, 0, 0, 0, 0, 0},
	} {
		if p, _ := binary(input); wire.Decode(t.Context(), p, new(tree)) == nil {
			t.Errorf("%s: decoded", name)
		}
	}
}

// An echoing listener's connections write each reply twice.
type (
	echoing     struct{ net.Listener }
	echoingConn struct{ net.Conn }
)

func (l echoing) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return echoingConn{c}, err
}

func (c echoingConn) Write(reply []byte) (int, error) {
	n, err := c.Conn.Write(bytes.Repeat(reply, 2))
	return n / 2, err
}

func serve(t *testing.T, twice bool, handle func(context.Context, *wire.Address) (*wire.Address, error)) string {
	t.Helper()
	var server wire.Server
	wire.Handle(&server, "echo", handle)
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if twice {
		l = echoing{l}
	}
	var wg sync.WaitGroup
	wg.Go(func() { _ = server.Serve(t.Context(), l) })
	t.Cleanup(wg.Wait)
	return l.Addr().String()
}

func TestCallSaysWhetherItWasSent(t *testing.T) {
	var calls atomic.Int32
	entered := make(chan struct{})
	addr := serve(t, false, func(ctx context.Context, a *wire.Address) (*wire.Address, error) {
		calls.Add(1)
		switch a.Host {
		case "hang up":
			return nil, errors.New("no reply")
		case "hang":
			close(entered)
			<-ctx.Done()
		}
		return a, nil
	})
	client := wire.NewClient(1)
	defer client.Close()
	call := func(ctx context.Context, method, host string) (*wire.Address, error) {
		return wire.Call[wire.Address](ctx, client, addr, method, &wire.Address{Host: host})
	}

	if _, err := call(t.Context(), "echo", "hang up"); err == nil || errors.Is(err, wire.ErrNotSent) || calls.Load() != 1 {
		t.Errorf("a lost reply: %v after %d calls", err, calls.Load())
	}
	_, err := call(t.Context(), "other", "")
	if exception, ok := errors.AsType[*wire.Exception](err); !ok || !exception.UnknownMethod() {
		t.Errorf("an unknown method: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-entered; cancel() }()
	if _, err := call(ctx, "echo", "hang"); !errors.Is(err, context.Canceled) || errors.Is(err, wire.ErrNotSent) {
		t.Errorf("an interrupted call: %v", err)
	}
	if _, err := call(ctx, "echo", "late"); !errors.Is(err, wire.ErrNotSent) {
		t.Errorf("a call after the end of its context: %v", err)
	}
	if got, err := call(t.Context(), "echo", "h"); err != nil || got.Host != "h" {
		t.Errorf("a call after all that: %v, %v", got, err)
	}
}

func TestARepeatedReplyAnswersNoLaterCall(t *testing.T) {
	addr := serve(t, true, func(_ context.Context, a *wire.Address) (*wire.Address, error) { return a, nil })
	client := wire.NewClient(1)
	defer client.Close()
	for _, host := range []string{"first", "refused", "on a new connection"} {
		got, err := wire.Call[wire.Address](t.Context(), client, addr, "echo", &wire.Address{Host: host})
		if (err != nil) != (host == "refused") || err == nil && got.Host != host {
			t.Errorf("%s: got %v, %v", host, got, err)
		}
	}
}
