package doris

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris/wire"
)

// Ingest moves one version of a source tablet into one replica of a target tablet.
type Ingest struct {
	TxnID        int64
	Version      int64
	SourceTablet int64
	From         Backend
	Partition    int64 // the target's
	Tablet       int64
	To           Backend
	// Followers, if any, copy the rowset from To instead of from the source.
	Followers []Backend
	Timeout   time.Duration
	// Dropped says that the source no longer lists the tablet. If a BE has erased it, that is ErrNoBinlog.
	Dropped bool
}

// Ingest returns once in.To holds the rowset, with the ids of the followers that hold it
// too. A BE that does not know followers serves none.
//
// After ErrUnreachable the ingest may still be running, and must not be repeated in the
// same transaction: the two would race for the delete bitmap. Any other failure is over.
func (c *Cluster) Ingest(ctx context.Context, in Ingest) (followers []int64, err error) {
	defer func() {
		// A download passes on only the status of the source BE's "tablet is not exist".
		if e, ok := errors.AsType[*Error](err); ok && in.Dropped && strings.Contains(e.Message, "error: 500") {
			e.kinds = append(e.kinds, ErrNoBinlog)
		}
	}()
	ctx, cancel := bound(ctx, in.Timeout)
	defer cancel()
	req := &wire.IngestBinlogRequest{
		TxnID: in.TxnID, RemoteTabletID: in.SourceTablet, BinlogVersion: in.Version,
		RemoteHost: in.From.HTTP.Host, RemotePort: strconv.Itoa(int(in.From.HTTP.Port)),
		PartitionID: in.Partition, LocalTabletID: in.Tablet,
		LoadID: &wire.UniqueID{Hi: rand.Int64(), Lo: rand.Int64()},
	}
	for _, f := range in.Followers {
		req.SingleReplica = true
		req.Followers = append(req.Followers, wire.FollowerReplica{BackendID: f.ID, Host: f.RPC.Host, BePort: f.RPC.Port})
	}
	hop := c.hop("BE", in.To.RPC.String())
	op := fmt.Sprintf("ingest_binlog of tablet %d, version %d, from source BE %s", in.SourceTablet, in.Version, in.From.HTTP)

	res, err := wire.Call[wire.IngestBinlogResult](ctx, c.backends, in.To.RPC.String(), "ingest_binlog", req)
	if err != nil {
		return nil, transportError(hop, op, err, false)
	}
	if err := statusError(hop, op, res.Status); err != nil {
		return nil, err
	}
	if res.Async != nil && *res.Async {
		return nil, c.awaitIngest(ctx, in, req.LoadID, hop, op)
	}
	return res.Succeeded, nil
}

func (c *Cluster) awaitIngest(ctx context.Context, in Ingest, loadID *wire.UniqueID, hop, op string) error {
	req := &wire.QueryIngestBinlogRequest{TxnID: in.TxnID, PartitionID: in.Partition, TabletID: in.Tablet, LoadID: loadID}
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		if err := clock.Sleep(ctx, pause); err != nil {
			return transportError(hop, op, err, false)
		}
		res, err := wire.Call[wire.QueryIngestBinlogResult](ctx, c.backends, in.To.RPC.String(), "query_ingest_binlog", req)
		switch {
		case err != nil:
			return transportError(hop, op, err, false)
		case res.State == wire.IngestOK:
			return nil
		case res.State == wire.IngestDoing:
			continue
		}
		failure := refusal(hop, op, "the queued ingest failed (see the BE's log) "+res.Message)
		if !errors.Is(failure, ErrNoBinlog) && lacksBinlog(ctx, in) {
			failure.kinds = append(failure.kinds, ErrNoBinlog)
		}
		return failure
	}
}

// lacksBinlog asks the source BE itself, since a queued ingest fails without a reason.
func lacksBinlog(ctx context.Context, in Ingest) bool {
	ctx, cancel := bound(ctx, probeTimeout)
	defer cancel()
	url := fmt.Sprintf("http://%s/api/_binlog/_download?method=get_binlog_info&tablet_id=%d&binlog_version=%d",
		in.From.HTTP, in.SourceTablet, in.Version)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return false
	}
	res, err := directHTTP.Do(req)
	if err != nil {
		return false
	}
	defer res.Body.Close()
	return res.StatusCode == http.StatusNotFound || in.Dropped && res.StatusCode == http.StatusInternalServerError
}
