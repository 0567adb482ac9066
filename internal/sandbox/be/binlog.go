package be

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/tablet"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// A rowset travels as its meta, and as one segment if it has rows.
type (
	rowsetMeta struct {
		Columns    []agent.Column    `thrift:"1"`
		Conditions []agent.Condition `thrift:"2"`
		Segments   int32             `thrift:"3"`
	}
	segment struct {
		Rows []value.Row `thrift:"1"`
	}
)

func metaOf(r *tablet.Rowset) *rowsetMeta {
	return &rowsetMeta{Columns: r.Columns, Conditions: r.Conditions, Segments: int32(min(len(r.Rows), 1))}
}

// serveBinlog sends the parts of a published rowset, whose id is its version. To a follower in
// a single-replica ingest it also sends the segment of one that is pending.
func (p *process) serveBinlog(w http.ResponseWriter, r *http.Request) {
	data, refused := p.binlogPart(r)
	if refused != nil {
		http.Error(w, refused.body, refused.status)
		return
	}
	writeFile(w, data)
}

// binlogParameters lists the numbers that each method needs beside tablet_id.
var binlogParameters = map[string][]string{
	"get_binlog_info":     {"binlog_version"},
	"get_rowset_meta":     {"rowset_id", "binlog_version"},
	"get_segment_file":    {"rowset_id", "segment_index"},
	"get_pending_segment": {"txn_id", "partition_id"},
}

func (p *process) binlogPart(r *http.Request) ([]byte, *refusal) {
	if p.settings.Load().DisableBinlog {
		return nil, &refusal{http.StatusInternalServerError, "binlog feature is not enabled."}
	}
	query := r.URL.Query()
	method := query.Get("method")
	if binlogParameters[method] == nil {
		return nil, &refusal{http.StatusNotImplemented, "invalid method: " + method}
	}
	numbers, refused := numbersOf(query, append([]string{"tablet_id"}, binlogParameters[method]...))
	if refused != nil {
		return nil, refused
	}
	t, err := p.tablets.get(numbers[0])
	if err != nil {
		return nil, &refusal{http.StatusInternalServerError, fmt.Sprint("tablet is not exist, tablet_id=", numbers[0])}
	}
	switch rowset := t.Binlog(numbers[1]); method {
	case "get_binlog_info":
		if rowset == nil || p.faults.pass(r.Context(), agent.BinlogLost, t.Scope()) != nil {
			return nil, &refusal{http.StatusNotFound, fmt.Sprint("get binlog info failed, binlog_version=", numbers[1])}
		}
		return fmt.Appendf(nil, "%d:%d", numbers[1], metaOf(rowset).Segments), nil
	case "get_rowset_meta":
		if rowset == nil {
			return nil, &refusal{http.StatusNotFound, fmt.Sprint("get rowset meta failed, rowset_id=", numbers[1])}
		}
		p.counters.add(t.Scope(), func(s *agent.Stats) { s.BinlogDownloads++ })
		return marshal(metaOf(rowset)), nil
	case "get_segment_file":
		if rowset != nil && numbers[2] == 0 {
			return marshal(&segment{rowset.Rows}), nil
		}
	default:
		if !p.acceptsToken(query.Get("token")) {
			return nil, &refusal{http.StatusUnauthorized, "invalid token"}
		}
		if entry, _ := p.txns.get(txnKey{numbers[1], numbers[2], t.ID}); entry.staged != nil {
			return marshal(&segment{entry.staged.Rowset.Rows}), nil
		}
	}
	return nil, &refusal{http.StatusNotFound, "file not exist."}
}

func numbersOf(query url.Values, names []string) ([]int64, *refusal) {
	numbers := make([]int64, len(names))
	for i, name := range names {
		var err error
		if numbers[i], err = strconv.ParseInt(query.Get(name), 10, 64); err != nil {
			return nil, &refusal{http.StatusInternalServerError, fmt.Sprintf("parameter %s not specified in url.", name)}
		}
	}
	return numbers, nil
}
