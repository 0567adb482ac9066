package scenario

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// This file holds what happens to a source behind its binlog's back.

func callSource[Res, Req any](ctx context.Context, r *run, method string, req *Req) (*Res, error) {
	client, master := wire.NewClient(1), r.sides[source].master()
	defer client.Close()
	return wire.Call[Res](ctx, client, hostPort(master.Host, master.RPCPort), method, req)
}

func (s *side) account() (user, password string) {
	return cmp.Or(s.given.User, "root"), s.given.Password
}

// binlogSweep is how often a real FE removes records.
const binlogSweep = 15 * time.Second

// expireBinlogs has Doris remove every record that the source database has now.
func expireBinlogs(ctx context.Context, r *run) error {
	s := r.sides[source]
	keep := func(n int64) error {
		return r.exec(ctx, s, fmt.Sprintf(`ALTER DATABASE %s SET PROPERTIES ("binlog.max_history_nums" = "%d")`, compare.Quote(s.database), n))
	}
	if err := keep(1); err != nil {
		return err
	}
	req := &wire.GetBinlogRequest{DB: s.database, PrevCommitSeq: new(int64(-1))}
	req.User, req.Password = s.account()
	err := r.within(ctx, r.patience+binlogSweep, func() error {
		res, err := callSource[wire.GetBinlogResult](ctx, r, "getBinlog", req)
		if err != nil || res.Status.Code == wire.BinlogTooNew {
			return err
		}
		if res.Status.Code == wire.BinlogTooOld {
			req.PrevCommitSeq = &res.Binlogs[0].CommitSeq // the last one that was removed
		}
		return errors.New("the source still has records")
	})
	return errors.Join(err, keep(math.MaxInt64))
}

// ownSnapshot labels the script's backup. Doris looks labels up across databases.
func (s *side) ownSnapshot() string { return "own_" + s.database }

// backupCommand makes a backup that is not the job's. A real FE takes the snapshot some time after
// the statement, so without the wait it may hold the script's next load.
func backupCommand(_ *plan, a *args) action {
	nowait := a.flag("nowait")
	table := a.word("a table")
	return func(ctx context.Context, r *run) error {
		s := r.sides[source]
		r.snapshots = true
		err := r.exec(ctx, s, fmt.Sprintf("BACKUP SNAPSHOT %s.%s TO `%s` ON (%s)",
			compare.Quote(s.database), compare.Quote(s.ownSnapshot()), wire.LocalRepository, compare.Quote(table)))
		if err != nil || nowait {
			return err
		}
		return r.awaitOwnJob(ctx, "BACKUP", "SnapshotName")
	}
}

// restoreBackup puts that backup back into the source, which writes no record.
func restoreBackup(ctx context.Context, r *run) error {
	s := r.sides[source]
	user, password := s.account()
	snapshot, err := callSource[wire.GetSnapshotResult](ctx, r, "getSnapshot", &wire.GetSnapshotRequest{
		User: user, Password: password, DB: s.database, Label: s.ownSnapshot(), SnapshotType: wire.SnapshotLocal,
	})
	if err != nil {
		return err
	}
	jobInfo, err := r.withExtraInfo(ctx, snapshot.JobInfo)
	if err != nil {
		return err
	}
	res, err := callSource[wire.Result](ctx, r, "restoreSnapshot", &wire.RestoreSnapshotRequest{
		User: user, Password: password, DB: s.database, Label: s.ownSnapshot(), RepoName: wire.LocalRepository,
		Properties: map[string]string{"reserve_replica": "true"}, Meta: snapshot.Meta, JobInfo: jobInfo,
	})
	if err == nil && res.Status.Code != wire.OK {
		err = errors.New(res.Status.Text())
	}
	if err != nil {
		return err
	}
	return r.awaitOwnJob(ctx, "RESTORE", "Label")
}

// withExtraInfo adds to a snapshot's job info where its files are, and the token that unlocks them.
func (r *run) withExtraInfo(ctx context.Context, jobInfo []byte) ([]byte, error) {
	s := r.sides[source]
	var info map[string]json.RawMessage
	user, password := s.account()
	token, tokenErr := callSource[wire.GetMasterTokenResult](ctx, r, "getMasterToken", &wire.GetMasterTokenRequest{User: user, Password: password})
	backends, err := s.backends(ctx, 0)
	if err = errors.Join(err, tokenErr, json.Unmarshal(jobInfo, &info)); err != nil {
		return nil, err
	}
	network := map[int64]any{}
	for _, b := range backends {
		network[b.ID] = map[string]any{"ip": b.Host, "port": b.HTTPPort}
	}
	if info["extra_info"], err = json.Marshal(map[string]any{"token": token.Token, "be_network_map": network}); err != nil {
		return nil, err
	}
	return json.Marshal(info)
}

func (r *run) awaitOwnJob(ctx context.Context, what, labelColumn string) error {
	s := r.sides[source]
	return r.eventually(ctx, func() error {
		records, err := s.show(ctx, what, "")
		state := "not listed"
		for _, record := range records {
			if record.Get(labelColumn) == s.ownSnapshot() {
				if state = record.Get("State"); state == "FINISHED" {
					return nil
				}
			}
		}
		return cmp.Or(err, fmt.Errorf("the %s is %s", what, state))
	})
}
