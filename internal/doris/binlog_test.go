package doris_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/wire"
)

func TestRecordsWalksToTheTip(t *testing.T) {
	answers := map[int64]wire.GetBinlogResult{ // by the position asked for
		0:  {Status: wire.Status{Code: wire.BinlogTooOld}, Binlogs: []wire.Binlog{{CommitSeq: 3}}},
		3:  {Binlogs: []wire.Binlog{{CommitSeq: 4}, {CommitSeq: 5}}},
		5:  {Binlogs: []wire.Binlog{{CommitSeq: 7}}},
		7:  {Status: wire.Status{Code: wire.BinlogTooNew}},
		10: {Status: wire.Status{Code: wire.InternalError}},
	}
	var server wire.Server
	wire.Handle(&server, "getBinlog", func(_ context.Context, req *wire.GetBinlogRequest) (*wire.GetBinlogResult, error) {
		if req.PrevCommitSeq == nil { // the search for the master
			return &wire.GetBinlogResult{}, nil
		}
		return new(answers[*req.PrevCommitSeq]), nil
	})
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(t.Context(), l) })
	t.Cleanup(serving.Wait)
	c := doris.Open(doris.Config{Address: doris.Frontend{Host: "127.0.0.1", RPCPort: l.Addr().(*net.TCPAddr).Port}})
	defer c.Close()

	for _, walk := range []struct {
		after, tip int64
		want       []string
	}{
		{3, 3, nil},
		{3, 4, []string{"4", "5"}},
		{5, 9, []string{"7"}},
		{0, 7, []string{"hole", "4", "5", "7"}},
		{10, 11, []string{"error"}},
	} {
		var got []string
		for r, err := range c.Records(t.Context(), "db", walk.after, walk.tip) {
			switch _, expired := errors.AsType[*doris.ExpiredError](err); {
			case expired:
				got = append(got, "hole")
			case err != nil:
				got = append(got, "error")
			default:
				got = append(got, fmt.Sprint(r.Seq))
			}
		}
		if !slices.Equal(got, walk.want) {
			t.Errorf("from %d to %d: got %q, want %q", walk.after, walk.tip, got, walk.want)
		}
	}
}
