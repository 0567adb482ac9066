package api

import (
	"net/http"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

// syncState is ccr-syncer's number and name for a phase of a job.
type syncState struct {
	number int
	name   string
}

func syncStateOf(s job.Status) syncState {
	has := func(match func(job.TableStatus) bool) bool { return slices.ContainsFunc(s.Tables, match) }
	repairing := s.Health == job.HealthRepairing || has(func(t job.TableStatus) bool { return t.State == job.TableRepairing })
	switch p := s.Progress; {
	case p.TableJob && p.InFullCopy:
		return syncState{500, "TableFullSync"}
	case p.TableJob && repairing:
		return syncState{502, "TablePartialSync"}
	case p.TableJob:
		return syncState{501, "TableIncrementalSync"}
	case p.InFullCopy:
		return syncState{0, "DBFullSync"}
	case repairing:
		return syncState{4, "DBPartialSync"}
	}
	return syncState{3, "DBIncrementalSync"}
}

type statusReply struct {
	Name          string `json:"name"`
	State         string `json:"state"`
	ProgressState string `json:"progress_state"`
	CommitSeq     int64  `json:"commit_seq"`

	// ccr-syncer has none of these.
	Health     job.Health `json:"health"`
	LastError  string     `json:"last_error,omitempty"`
	ErrorSince time.Time  `json:"error_since,omitzero"`
}

func (s *server) jobStatus(r *http.Request) any {
	status, result := query(r, orStranded(s, s.node.Status))
	if !result.Success {
		return result
	}
	reply := statusReply{Name: status.Name, State: "paused", ProgressState: syncStateOf(status).name, CommitSeq: max(0, status.CommitSeq), Health: status.Health}
	if status.State == job.Running {
		reply.State = "running"
	}
	if status.Error != nil {
		reply.LastError, reply.ErrorSince = status.Error.Message, status.Error.Since
	}
	return struct {
		outcome
		Status statusReply `json:"status"`
	}{result, reply}
}

type subSyncState struct {
	State      int `json:"state"`
	BinlogType int `json:"binlog_type"`
}

func subSyncStateOf(s job.Status) (_ subSyncState, name string) {
	if s.Progress.InFullCopy {
		return subSyncState{0, -1}, "BeginCreateSnapshot"
	}
	return subSyncState{-1, -1}, "Done"
}

type progressReply struct {
	JobName           string           `json:"job_name"`
	SyncState         int              `json:"sync_state"`
	SubSyncState      subSyncState     `json:"sub_sync_state"`
	JobSyncID         int64            `json:"job_sync_id"`
	PrevCommitSeq     int64            `json:"prev_commit_seq"`
	CommitSeq         int64            `json:"commit_seq"`
	LastCommitSeq     int64            `json:"last_commit_seq"`
	UnknownCommitSeq  int64            `json:"unknown_commit_seq"`
	TableMapping      map[int64]int64  `json:"table_mapping,omitempty"`
	TableNameMapping  map[int64]string `json:"table_name_mapping,omitempty"`
	TableCommitSeqMap map[int64]int64  `json:"table_commit_seq_map,omitempty"`
	Data              string           `json:"data"`
	CreatedAt         int64            `json:"created_at,omitempty"`
	FullSyncAt        int64            `json:"full_sync_start_at,omitempty"`
	PartialSyncAt     int64            `json:"partial_sync_start_at,omitempty"`
	IncrementalSyncAt int64            `json:"incremental_sync_start_at,omitempty"`
	IngestBinlogAt    int64            `json:"ingest_binlog_at,omitempty"`
	FullSyncInfo      struct {
		PrevCommitSeq int64        `json:"prev_commit_seq"`
		CommitSeq     int64        `json:"commit_seq"`
		SubSyncState  subSyncState `json:"sub_sync_state"`
		Info          string       `json:"info"`
	} `json:"full_sync_info"`
}

func (s *server) jobProgress(r *http.Request) any {
	status, result := query(r, orStranded(s, s.node.Status))
	if result.unknown {
		return result
	}
	reply := struct {
		outcome
		Progress progressReply `json:"job_progress"`
	}{outcome: result}
	if result.Success {
		reply.Progress = progressOf(status)
	}
	return reply
}

func progressOf(s job.Status) progressReply {
	p, seq := s.Progress, max(0, s.CommitSeq)
	reply := progressReply{
		JobName: s.Name, SyncState: syncStateOf(s).number,
		JobSyncID:     p.Created.Unix() + s.Copies.Full + s.Copies.Table + s.Copies.Partition,
		PrevCommitSeq: seq, CommitSeq: max(seq, p.Attempted), LastCommitSeq: max(seq, p.Attempted),
		TableMapping: map[int64]int64{}, TableNameMapping: map[int64]string{}, TableCommitSeqMap: map[int64]int64{},
		CreatedAt: unix(p.Created), FullSyncAt: unix(p.FullCopy), PartialSyncAt: unix(p.Repair),
		IncrementalSyncAt: unix(p.Streaming), IngestBinlogAt: unix(p.LastLoad),
	}
	reply.SubSyncState, _ = subSyncStateOf(s)
	reply.FullSyncInfo.Info, reply.FullSyncInfo.SubSyncState = p.FullCopyCause, subSyncState{0, -1}
	for _, t := range s.Tables {
		if t.TargetID != 0 && !p.TableJob {
			reply.TableMapping[t.SourceID], reply.TableNameMapping[t.SourceID] = t.TargetID, t.Name
		}
		if t.Seq != 0 {
			reply.TableCommitSeqMap[t.SourceID] = t.Seq
		}
	}
	return reply
}

func unix(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.Unix()
}

type lagReply struct {
	outcome
	Lag            int64  `json:"lag"`
	FirstCommitSeq int64  `json:"first_commit_seq"`
	LastCommitSeq  int64  `json:"last_commit_seq"`
	FirstTimestamp string `json:"first_binlog_timestamp"`
	LastTimestamp  string `json:"last_binlog_timestamp"`
	TimeInterval   int64  `json:"time_interval_secs"`
	NextCommitSeq  int64  `json:"next_commit_seq"`
	NextTimestamp  string `json:"next_binlog_timestamp"`
}

func (s *server) getLag(r *http.Request) any {
	lag, result := query(r, orStranded(s, s.timedLag))
	if !result.Success {
		return lagReply{outcome: result}
	}
	return lagReply{
		outcome: result, Lag: lag.Records, TimeInterval: int64(lag.seconds),
		FirstCommitSeq: lag.First.Seq, FirstTimestamp: timestamp(lag.First.Time),
		LastCommitSeq: lag.Last.Seq, LastTimestamp: timestamp(lag.Last.Time),
		NextCommitSeq: lag.Next.Seq, NextTimestamp: timestamp(lag.Next.Time),
	}
}

// timestamp is in the daemon's zone. ccr-syncer's clients know one spelling for "none".
func timestamp(t time.Time) string {
	if t.IsZero() {
		return "1970-01-01 08:00:00"
	}
	return t.Local().Format(time.DateTime)
}
