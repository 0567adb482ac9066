package be

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/tablet"
)

// After this long a tablet transaction is reported, so that the FE can have it cleared.
const pendingExpiry = 30 * time.Minute

// A txnKey names one tablet's share of a transaction. As in Doris, nothing checks that the
// partition is the tablet's: a rowset under the wrong one is just never published.
type txnKey struct{ txn, partition, tablet int64 }

// A tabletTxn is running, has failed, or has its rowset.
type tabletTxn struct {
	scope   agent.Scope
	opened  time.Time
	staged  *tablet.Staged
	failure error
}

// A txnTable holds the tablet transactions that are not yet published or cleared.
type txnTable struct {
	mu   sync.Mutex
	txns map[int64]map[txnKey]tabletTxn
}

// update changes an entry, which it first makes if need be.
func (m *txnTable) update(key txnKey, t *tablet.Tablet, change func(*tabletTxn)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.txns == nil {
		m.txns = map[int64]map[txnKey]tabletTxn{}
	}
	if m.txns[key.txn] == nil {
		m.txns[key.txn] = map[txnKey]tabletTxn{}
	}
	entry, ok := m.txns[key.txn][key]
	if !ok {
		entry = tabletTxn{scope: t.Scope(), opened: time.Now()}
	}
	change(&entry)
	m.txns[key.txn][key] = entry
}

// prepare starts afresh: it discards the rowset of an earlier call.
func (m *txnTable) prepare(key txnKey, t *tablet.Tablet) {
	m.update(key, t, func(e *tabletTxn) { e.staged, e.failure = nil, nil })
}

// commit stores a rowset, unless a concurrent call was faster.
func (m *txnTable) commit(key txnKey, t *tablet.Tablet, s *tablet.Staged) {
	m.update(key, t, func(e *tabletTxn) {
		if e.staged == nil {
			e.staged, e.failure = s, nil
		}
	})
}

// abort records a failure, unless a concurrent call has succeeded.
func (m *txnTable) abort(key txnKey, t *tablet.Tablet, cause error) {
	m.update(key, t, func(e *tabletTxn) {
		if e.staged == nil {
			e.failure = cause
		}
	})
}

// write adds rows to those that the load has sent already.
func (m *txnTable) write(key txnKey, t *tablet.Tablet, rowset *tablet.Rowset) {
	m.update(key, t, func(e *tabletTxn) {
		var earlier *tablet.Rowset
		if e.staged != nil {
			earlier = e.staged.Rowset
		}
		e.staged = t.Stage(t.Merge(earlier, rowset))
		t.MarkReplaced(e.staged)
	})
}

func (m *txnTable) get(key txnKey) (tabletTxn, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	entry, ok := m.txns[key.txn][key]
	return entry, ok
}

func (m *txnTable) state(key txnKey) *wire.QueryIngestBinlogResult {
	switch entry, ok := m.get(key); {
	case !ok:
		return &wire.QueryIngestBinlogResult{State: wire.IngestNotFound}
	case entry.staged != nil:
		return &wire.QueryIngestBinlogResult{State: wire.IngestOK}
	case entry.failure != nil:
		return &wire.QueryIngestBinlogResult{State: wire.IngestFailed, Message: entry.failure.Error()}
	}
	return &wire.QueryIngestBinlogResult{State: wire.IngestDoing}
}

func (m *txnTable) remove(key txnKey) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.txns[key.txn], key)
	m.prune(key.txn)
}

// clear removes a transaction's entries in some partitions, or in all if none is named.
func (m *txnTable) clear(txn int64, partitions []int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.txns[txn], func(key txnKey, _ tabletTxn) bool {
		return len(partitions) == 0 || slices.Contains(partitions, key.partition)
	})
	m.prune(txn)
}

func (m *txnTable) prune(txn int64) {
	if len(m.txns[txn]) == 0 {
		delete(m.txns, txn)
	}
}

// sweep visits every entry, and removes those for which visit returns true.
func (m *txnTable) sweep(visit func(txnKey, tabletTxn) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for txn, entries := range m.txns {
		maps.DeleteFunc(entries, visit)
		m.prune(txn)
	}
}

func (m *txnTable) forgetUnfinished() {
	m.sweep(func(_ txnKey, e tabletTxn) bool { return e.staged == nil })
}

func (m *txnTable) forgetTablet(id int64) {
	m.sweep(func(key txnKey, _ tabletTxn) bool { return key.tablet == id })
}

// expired lists old transactions by tablet.
func (m *txnTable) expired() map[int64][]int64 {
	byTablet := map[int64][]int64{}
	m.sweep(func(key txnKey, e tabletTxn) bool {
		if time.Since(e.opened) > pendingExpiry {
			byTablet[key.tablet] = append(byTablet[key.tablet], key.txn)
		}
		return false
	})
	return byTablet
}

func (m *txnTable) countPending(scope agent.Scope) int {
	n := 0
	m.sweep(func(_ txnKey, e tabletTxn) bool {
		if e.failure == nil && covers(scope, e.scope) {
			n++
		}
		return false
	})
	return n
}
