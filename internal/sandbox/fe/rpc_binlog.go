package fe

import (
	"context"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/fe/binlog"
)

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// stream finds the stream that a request names. If there is none, the code says why.
func (c *Cluster) stream(who credentials, dbName string, table *string, tableID *int64) (*binlog.Stream, wire.Code, error) {
	if err := c.login(who, privSelect, dbName, orZero(table)); err != nil {
		return nil, 0, err
	}
	db, err := c.callDatabase(dbName, 0)
	if err != nil {
		return nil, 0, err
	}
	id := int64(binlog.WholeDatabase)
	if tableID != nil {
		id = max(id, *tableID)
	} else if table != nil {
		t, err := db.Stored(*table)
		if err != nil {
			return nil, 0, err
		}
		id = t.ID
	}
	s, code := c.binlog.Stream(db.ID, id)
	return s, code, nil
}

func (c *Cluster) readerStream(req *wire.GetBinlogRequest) (*binlog.Stream, wire.Code, error) {
	if req.PrevCommitSeq == nil {
		return nil, 0, notSet("prev_commit_seq")
	}
	return c.stream(credentials{req.User, req.Password, req.UserIP}, req.DB, req.Table, req.TableID)
}

func (f *frontend) getBinlog(_ context.Context, req *wire.GetBinlogRequest) (*wire.GetBinlogResult, error) {
	c, most := f.cluster, min(max(req.NumAcquired, 1), 255)
	if !f.isMaster() && (!req.AllowFollowerRead || c.old()) {
		return nil, errNotMaster
	}
	if c.old() {
		most = 1
	}
	s, code, err := c.readerStream(req)
	res := &wire.GetBinlogResult{Status: wire.Status{Code: code}}
	if s != nil {
		res.Binlogs, res.Status.Code = s.Read(*req.PrevCommitSeq, int(most))
	}
	return res, err
}

func (f *frontend) getBinlogLag(_ context.Context, req *wire.GetBinlogRequest) (*wire.GetBinlogLagResult, error) {
	s, code, err := f.cluster.readerStream(req)
	switch {
	case s == nil:
		return &wire.GetBinlogLagResult{Status: wire.Status{Code: code}}, err
	case f.cluster.old():
		return &wire.GetBinlogLagResult{Lag: s.Lag(*req.PrevCommitSeq).Lag}, nil
	default:
		return s.Lag(*req.PrevCommitSeq), nil
	}
}

func (f *frontend) lockBinlog(ctx context.Context, req *wire.LockBinlogRequest) (*wire.LockBinlogResult, error) {
	s, code, err := f.cluster.stream(credentials{req.User, req.Password, peerHost(ctx)}, req.DB, req.Table, req.TableID)
	if err != nil {
		return nil, err
	}
	seq := int64(-1)
	if s != nil {
		if req.LockCommitSeq != nil {
			seq = *req.LockCommitSeq
		}
		seq, code = s.Lock(req.JobUniqueID, seq)
	}
	return &wire.LockBinlogResult{Status: wire.Status{Code: code}, LockedCommitSeq: &seq}, nil
}
