package api

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"

	"github.com/dorisync/dorisync/internal/job"
)

type detailReply struct {
	Name           string       `json:"name"`
	ID             string       `json:"id"`
	SyncType       int          `json:"sync_type"`
	Src            endpointInfo `json:"src"`
	Dest           endpointInfo `json:"dest"`
	State          int          `json:"state"`
	Extra          extraInfo    `json:"extra"`
	ReplicationNum int          `json:"replication_num,omitempty"`

	// Kind is left out for the one kind that ccr-syncer has.
	Kind job.Kind `json:"kind,omitempty"`
}

type frontendInfo struct {
	Host       string `json:"host"`
	Port       string `json:"port"`
	ThriftPort string `json:"thrift_port"`
	IsMaster   bool   `json:"is_master"`
}

type endpointInfo struct {
	frontendInfo
	Frontends   []frontendInfo    `json:"frontends"`
	User        string            `json:"user"`
	Password    string            `json:"password"`
	Cluster     string            `json:"cluster"`
	Database    string            `json:"database"`
	DatabaseID  int64             `json:"db_id"`
	Table       string            `json:"table"`
	TableID     int64             `json:"table_id"`
	HostMapping map[string]string `json:"host_mapping,omitempty"`
}

type extraInfo struct {
	ReuseBinlogLabel bool      `json:"reuse_binlog_label,omitempty"`
	SkipBinlog       bool      `json:"skip_binlog,omitempty"`
	SkipCommitSeq    int64     `json:"skip_commit_seq,omitempty"`
	SkipBy           string    `json:"skip_by,omitempty"`
	SkipTable        string    `json:"skip_table,omitempty"`
	SkipTableID      int64     `json:"skip_table_id,omitempty"`
	DroppedIndexes   *struct{} `json:"DroppedIndexes"`
}

func (s *server) jobDetail(r *http.Request) any {
	detail, result := query(r, orStranded(s, s.detail))
	if result.unknown {
		return result
	}
	return struct {
		outcome
		Detail *detailReply `json:"job_detail"`
	}{result, detail}
}

func (s *server) detail(ctx context.Context, name string) (*detailReply, error) {
	j, err := s.node.Job(ctx, name)
	if err != nil {
		return nil, err
	}
	status, err := s.node.Status(ctx, name)
	if err != nil {
		return nil, err
	}
	p := status.Progress
	reply := &detailReply{
		Name: name, ID: fmt.Sprintf("%032s", j.ID), Extra: extraOf(j, status), ReplicationNum: j.Spec.ReplicationNum,
		Src: endpointInfoOf(j.Spec.Source, p.SourceFrontends), Dest: endpointInfoOf(j.Spec.Target, p.TargetFrontends),
	}
	reply.Src.DatabaseID, reply.Dest.DatabaseID = p.SourceDB, p.TargetDB
	if j.Spec.IsTableJob() {
		reply.SyncType = 1
		for _, t := range status.Tables {
			if t.SourceID != 0 {
				reply.Src.TableID, reply.Dest.TableID = t.SourceID, t.TargetID
			}
		}
	}
	if j.State() != job.Running {
		reply.State = 1
	}
	if j.Spec.CDC != nil {
		reply.Kind = j.Spec.Kind()
	}
	return reply, nil
}

func endpointInfoOf(e job.Endpoint, frontends []job.Frontend) endpointInfo {
	info := endpointInfo{
		frontendInfo: frontendInfoOf(job.Frontend{Host: e.Host, QueryPort: e.QueryPort, RPCPort: e.RPCPort}),
		User:         e.User, Password: "******", Database: e.Database, Table: e.Table, HostMapping: e.HostMapping,
	}
	for _, fe := range frontends {
		info.Frontends = append(info.Frontends, frontendInfoOf(fe))
	}
	return info
}

func frontendInfoOf(fe job.Frontend) frontendInfo {
	info := frontendInfo{Host: fe.Host, Port: strconv.Itoa(fe.QueryPort), IsMaster: fe.Master}
	if fe.RPCPort != 0 {
		info.ThriftPort = strconv.Itoa(fe.RPCPort)
	}
	return info
}

// extraOf shows the newest order that waits, since ccr-syncer holds only one.
func extraOf(j job.Job, status job.Status) extraInfo {
	var extra extraInfo
	for _, order := range j.Orders {
		switch {
		case order.Number <= status.Progress.Obeyed:
		case order.Kind == job.CopyAll:
			extra = extraInfo{SkipBy: "fullsync"}
		case order.Kind == job.SkipBinlog:
			extra = extraInfo{SkipBy: "silence", SkipCommitSeq: order.Seq}
		case order.Kind == job.CopyTable:
			extra = extraInfo{SkipBy: "partialsync", SkipTable: order.Table}
		}
	}
	for _, t := range status.Tables {
		if t.Name == extra.SkipTable {
			extra.SkipTableID = t.SourceID
		}
	}
	extra.SkipBinlog, extra.ReuseBinlogLabel = extra.SkipBy != "", j.Spec.ReuseLabels
	return extra
}

func (s *server) updateHostMapping(r *http.Request) any {
	var request struct {
		Name string            `json:"name"`
		Src  map[string]string `json:"src_host_mapping"`
		Dest map[string]string `json:"dest_host_mapping"`
	}
	switch err := decode(r, &request); {
	case err != nil:
		return outcomeOf("", requestError{err})
	case request.Name == "":
		return outcomeOf("", errNoName)
	case len(request.Src)+len(request.Dest) == 0:
		return outcome{Error: "host_mapping is empty"}
	}
	err := s.node.Update(r.Context(), request.Name, func(spec *job.Spec) error {
		if spec.CDC != nil && len(request.Src) > 0 {
			return fmt.Errorf("a %s source is reached at its host alone; give only dest_host_mapping", spec.Kind())
		}
		spec.Source.HostMapping = remapped(spec.Source.HostMapping, request.Src)
		spec.Target.HostMapping = remapped(spec.Target.HostMapping, request.Dest)
		return nil
	})
	if errors.Is(err, job.ErrNotFound) {
		err = errors.New("job not exist: " + request.Name)
	}
	return outcomeOf(request.Name, err)
}

// remapped applies changes to a host mapping. An empty value removes its entry.
func remapped(mapping, changes map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, mapping)
	maps.Copy(all, changes)
	if maps.DeleteFunc(all, func(_, to string) bool { return to == "" }); len(all) == 0 {
		return nil
	}
	return all
}
