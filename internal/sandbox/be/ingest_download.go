package be

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/tablet"
)

const (
	downloadAttempts = 3
	downloadRetry    = 50 * time.Millisecond // Doris pauses for a second
)

func binlogURL(host, port, method string, tabletID int64) string {
	return fmt.Sprintf("http://%s/api/_binlog/_download?method=%s&tablet_id=%d", net.JoinHostPort(host, port), method, tabletID)
}

func (in *ingest) fetchFromSource() (*tablet.Rowset, error) {
	req := in.req
	source := func(method string) string {
		return binlogURL(req.RemoteHost, req.RemotePort, method, req.RemoteTabletID)
	}
	version := fmt.Sprint("&binlog_version=", req.BinlogVersion)
	info, err := in.get(agent.IngestBinlogInfo, source("get_binlog_info")+version, "")
	if err != nil {
		return nil, err
	}
	id, _, ok := strings.Cut(string(info), ":")
	if !ok {
		return nil, in.fail(wire.RuntimeError, "failed to parse binlog info into 2 parts: %.80s", info)
	}
	rowsetID := "&rowset_id=" + url.QueryEscape(id)
	meta, err := in.get(agent.IngestRowsetMeta, source("get_rowset_meta")+rowsetID+version, "")
	if err != nil {
		return nil, err
	}
	return in.fetchRowset(meta, source("get_segment_file")+rowsetID+"&segment_index=0", "")
}

func (in *ingest) fetchFromLeader() (*tablet.Rowset, error) {
	if err := in.step(agent.IngestFollower, wire.HTTPError, "failed to fetch from the peer"); err != nil {
		return nil, err
	}
	req := in.req
	target := binlogURL(req.PeerHost, req.PeerHTTPPort, "get_pending_segment", req.LocalTabletID)
	return in.fetchRowset(req.RowsetMeta, fmt.Sprintf("%s&txn_id=%d&partition_id=%d", target, req.TxnID, req.PartitionID), req.PeerToken)
}

func (in *ingest) fetchRowset(encodedMeta []byte, segmentURL, token string) (*tablet.Rowset, error) {
	var meta rowsetMeta
	if err := unmarshal(encodedMeta, &meta); err != nil {
		return nil, in.fail(wire.InternalError, "failed to parse rowset meta")
	}
	var seg segment
	if meta.Segments > 0 {
		in.file = fmt.Sprintf("%d/%d_0.dat", in.key.tablet, in.lastID.Add(1))
		in.files.put(in.file, downloadedFile{scope: in.scope})
		data, err := in.get(agent.IngestSegment, segmentURL, token)
		if err != nil {
			return nil, err
		}
		if err := unmarshal(data, &seg); err != nil {
			return nil, in.fail(wire.InternalError, "failed to open the segment: %v", err)
		}
	}
	rowset := &tablet.Rowset{Columns: meta.Columns, Conditions: meta.Conditions, Rows: seg.Rows}
	if err := rowset.Check(); err != nil {
		return nil, in.fail(wire.InternalError, "failed to init rowset meta: %v", err)
	}
	return rowset, nil
}

// get makes one of an ingest's downloads. As in Doris, the caller learns the status of a
// refusal but not its reason.
func (in *ingest) get(point agent.Point, target, token string) ([]byte, error) {
	if err := in.step(point, wire.HTTPError, "failed to download"); err != nil {
		return nil, err
	}
	if token != "" {
		token = "&token=" + url.QueryEscape(token)
	}
	for attempt := 1; ; attempt++ {
		data, err := in.request(in.ctx, http.MethodGet, target+token, nil)
		switch {
		case err == nil:
			return data, nil
		case attempt < downloadAttempts && clock.Slept(in.ctx, downloadRetry):
		case in.config.Version != "":
			return nil, in.fail(wire.HTTPError, "%s", curlText(err))
		default:
			return nil, in.fail(wire.HTTPError, "%s, url=%s", curlText(err), target)
		}
	}
}

func curlText(err error) string {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return fmt.Sprint("The requested URL returned error: ", refused.status)
	}
	return err.Error()
}

// removeFile removes what a failed ingest has downloaded.
func (in *ingest) removeFile() error {
	if in.file == "" {
		return nil
	}
	fault, stuck := errors.AsType[*injected](in.faults.pass(in.ctx, agent.IngestCleanup, in.scope))
	if !stuck {
		in.files.remove(in.file)
		return nil
	}
	in.files.put(in.file, downloadedFile{scope: in.scope, stuckBy: fault.id})
	in.counters.add(in.scope, func(s *agent.Stats) { s.FailedRemovals++ })
	return fmt.Errorf("failed to remove downloaded file %s: %w", in.file, fault)
}

type downloadedFile struct {
	scope   agent.Scope
	stuckBy int64 // the fault that kept it from being removed
}

// downloadedFiles lists the segments that ingests have begun to fetch, and that no rowset owns.
type downloadedFiles struct {
	mu     sync.Mutex
	byName map[string]downloadedFile
}

func (d *downloadedFiles) put(name string, file downloadedFile) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byName == nil {
		d.byName = map[string]downloadedFile{}
	}
	d.byName[name] = file
}

func (d *downloadedFiles) remove(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.byName, name)
}

// sweep removes the files that one fault, or any if id is zero, kept from being removed.
func (d *downloadedFiles) sweep(id int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.byName, func(_ string, f downloadedFile) bool { return f.stuckBy != 0 && (id == 0 || id == f.stuckBy) })
}

func (d *downloadedFiles) count(scope agent.Scope) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := 0
	for _, file := range d.byName {
		if covers(scope, file.scope) {
			n++
		}
	}
	return n
}
