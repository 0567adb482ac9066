package fe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

// txnState has the numbers that waitingTxnStatus gives.
type txnState int32

const (
	unknownState txnState = iota
	prepared
	committed
	visible
	aborted
	precommitted
)

func (s txnState) String() string {
	return [...]string{"UNKNOWN", "PREPARE", "COMMITTED", "VISIBLE", "ABORTED", "PRECOMMITTED"}[s]
}

const maxTxnTimeout = 259200 // seconds

type txn struct {
	id        int64
	db        *database
	label     string
	tables    []*catalog.Table
	requestID *wire.UniqueID
	timeout   int64  // seconds
	client    string // the address of a caller over Thrift, or empty for a statement
	backend   int64  // that coordinates it, if a real one does

	state           txnState
	begun, ended    time.Time
	precommittedAt  time.Time
	committedAt     time.Time
	reason, problem string
	done            chan struct{} // closed when it is visible, aborted or forgotten

	indexes map[int64][]int64 // by table, those that the load was planned for
	partial catalog.Columns   // the schema that a partial update was planned for
	subIDs  []int64
	writes  []write
	publishing
}

// txnLog is a database's transactions.
type txnLog struct {
	byID     map[int64]*txn
	byLabel  map[string][]*txn
	running  map[int64]*txn
	finished []*txn
	backlog  map[int64]int64 // committed transactions by table, as of the last round
}

func newTxnLog() txnLog {
	return txnLog{byID: map[int64]*txn{}, byLabel: map[string][]*txn{}, running: map[int64]*txn{}, backlog: map[int64]int64{}}
}

func (l *txnLog) newest(label string) *txn {
	if held := l.byLabel[label]; len(held) > 0 {
		return held[len(held)-1]
	}
	return nil
}

// needs reports whether the rowsets that backends hold under an id may still be published.
func (l *txnLog) needs(id int64) bool {
	for _, tx := range l.running {
		if tx.id == id || slices.Contains(tx.subIDs, id) {
			return true
		}
	}
	return false
}

func (l *txnLog) forget(tx *txn) {
	delete(l.byID, tx.id)
	delete(l.running, tx.id)
	if l.byLabel[tx.label] = slices.DeleteFunc(l.byLabel[tx.label], func(other *txn) bool { return other == tx }); len(l.byLabel[tx.label]) == 0 {
		delete(l.byLabel, tx.label)
	}
}

// forgetPrepared drops the transactions that were never journaled.
func (l *txnLog) forgetPrepared() {
	for _, tx := range l.running {
		if tx.state == prepared {
			l.forget(tx)
			tx.state = unknownState
			close(tx.done)
		}
	}
}

func (l *txnLog) end(tx *txn, state txnState) {
	tx.state, tx.ended, tx.problem = state, time.Now(), ""
	delete(l.running, tx.id)
	l.finished = append(l.finished, tx)
	close(tx.done)
}

// labelTaken is the refusal of a label that another transaction holds.
type labelTaken struct{ holder *txn }

func (e labelTaken) Error() string {
	return fmt.Sprintf("Label [%s] has already been used, relate to txn [%d], status [%s].", e.holder.label, e.holder.id, e.holder.state)
}

func (e labelTaken) jobStatus() string {
	return cmp.Or(map[txnState]string{prepared: "RUNNING", precommitted: "PRECOMMITTED"}[e.holder.state], "FINISHED")
}

func (c *Cluster) nextTxnID() int64 {
	c.lastTxn++
	return c.lastTxn
}

func (c *Cluster) checkLoadsEnabled() error {
	if c.settings.Bool("disable_load_job") {
		return refuse("disable_load_job is set to true, all load jobs are prevented")
	}
	return nil
}

// begin opens tx. If the same request opened one before, it returns that instead.
func (c *Cluster) begin(tx *txn) (*txn, error) {
	log := &tx.db.txns
	if err := cmp.Or(c.checkLoadsEnabled(), tx.checkRequest()); err != nil {
		return nil, err
	}
	if held := log.newest(tx.label); held != nil && held.state != aborted {
		if held.state == prepared && tx.requestID != nil && held.requestID != nil && *held.requestID == *tx.requestID {
			return held, nil
		}
		return nil, labelTaken{held}
	}
	if quota := c.txnQuota(tx.db); len(log.running) >= quota {
		return nil, refuse("current running txns on db %d is %d, larger than limit %d", tx.db.ID, len(log.running), quota)
	}
	for _, t := range tx.tables {
		if n, limit := log.backlog[t.ID], c.settings.Int("max_publishing_txn_num_per_table"); n > limit && !c.old() {
			return nil, refuse("current committed txns on table %d is %d, larger than limit %d", t.ID, n, limit)
		}
	}
	tx.id, tx.state, tx.begun, tx.done, tx.indexes = c.nextTxnID(), prepared, time.Now(), make(chan struct{}), map[int64][]int64{}
	log.byID[tx.id], log.running[tx.id], log.byLabel[tx.label] = tx, tx, append(log.byLabel[tx.label], tx)
	return tx, nil
}

func (c *Cluster) txnQuota(db *database) int {
	if db.TxnQuota == 0 && c.old() {
		return 1000
	}
	return cmp.Or(db.TxnQuota, int(c.settings.Int("max_running_txn_num_per_db")))
}

func (tx *txn) checkRequest() error {
	switch {
	case tx.label == "":
		return refuse("empty label in begin request")
	case tx.timeout < 1:
		return refuse("Invalid timeout: %d. Timeout should be higher than Config.min_load_timeout_second: 1", tx.timeout)
	case tx.timeout > maxTxnTimeout:
		return refuse("Invalid timeout: %d. Timeout should be lower than Config.max_stream_load_timeout_second: %d", tx.timeout, maxTxnTimeout)
	case tx.client != "" && slices.ContainsFunc(tx.tables, func(t *catalog.Table) bool { return t.Kind == catalog.AsyncView }):
		return errAsyncView
	}
	return catalog.CheckLabel(tx.label)
}

var errAsyncView = refuse("Not allowed to perform current operation on async materialized view")

// checkTables refuses a transaction once one of its tables is dropped.
func (tx *txn) checkTables() error {
	for _, t := range tx.tables {
		if !tx.db.Has(t) {
			return catalog.NotFound("table not found, tableId=%d", t.ID)
		}
	}
	return nil
}

// abort rolls a transaction back.
func (c *Cluster) abort(tx *txn, reason string) error {
	switch tx.state {
	case committed:
		return refuse("transaction [%d] is already COMMITTED, could not abort.", tx.id)
	case visible, aborted, unknownState:
		return refuse("transaction not found")
	}
	c.journal()
	tx.reason = reason
	tx.db.txns.end(tx, aborted)
	for _, b := range c.backends {
		for _, id := range append([]int64{tx.id}, tx.subIDs...) {
			c.clearTxn(b.id, id)
		}
	}
	return nil
}

func (c *Cluster) clearTxn(backend, id int64) {
	c.tell(backend, agent.Task{Type: agent.TaskClearTxn, ClearTxn: &agent.ClearTxnRequest{TxnID: id, PartitionIDs: []int64{}}})
}

func (c *Cluster) abortCoordinated(b *backend) {
	for _, db := range c.databases {
		for _, tx := range db.txns.running {
			if tx.backend == b.id && tx.state == prepared {
				_ = c.abort(tx, "coordinate BE restart") // cannot fail in this state
			}
		}
	}
}

func (c *Cluster) timedOut(tx *txn, now time.Time) bool {
	if tx.state == precommitted {
		return now.Sub(tx.precommittedAt) > c.seconds("stream_load_default_precommit_timeout_second")
	}
	return now.Sub(tx.begun) > time.Duration(tx.timeout)*time.Second
}

// expireTxns aborts the transactions that timed out, and forgets the oldest finished ones.
func (c *Cluster) expireTxns(db *database, now time.Time) {
	log := &db.txns
	clear(log.backlog)
	for _, tx := range log.running {
		if tx.state == committed {
			for _, t := range tx.tables {
				log.backlog[t.ID]++
			}
		} else if c.timedOut(tx, now) {
			_ = c.abort(tx, "timeout by txn manager") // cannot fail in this state
		}
	}
	keep, age := max(int(c.settings.Int("label_num_threshold")), 0), c.seconds("streaming_label_keep_max_second")
	for len(log.finished) > keep || len(log.finished) > 0 && now.Sub(log.finished[0].ended) > age {
		log.forget(log.finished[0])
		log.finished[0], log.finished = nil, log.finished[1:]
	}
}

func (s *stmt) cleanLabels() error {
	db, err := s.database(s.DB)
	if err != nil {
		return err
	}
	db.txns.finished = slices.DeleteFunc(db.txns.finished, func(tx *txn) bool {
		if s.Arg == "" || s.Arg == tx.label {
			db.txns.forget(tx)
		}
		return db.txns.byID[tx.id] == nil
	})
	return nil
}

// checkPublished refuses to drop, without FORCE, what a committed transaction writes to.
func (db *database) checkPublished(kind, name string, concerns func(write) bool) error {
	for _, tx := range db.txns.running {
		if tx.state == committed && slices.ContainsFunc(tx.writes, concerns) {
			return refuse("There are still some transactions in the COMMITTED state waiting to be completed. The %[1]s [%[2]s] cannot "+
				`be dropped. If you want to forcibly drop(cannot be recovered), please use "DROP %[1]s FORCE".`, kind, name)
		}
	}
	return nil
}

// write is one version of one partition.
type write struct {
	subID     int64 // the id under which the backends hold the rowsets
	table     *catalog.Table
	partition *catalog.Partition
	indexes   []int64
	version   int64
}

// stage checks the replicas that a load says it wrote, and notes the partitions that it touches.
func (c *Cluster) stage(tx *txn, subs []wire.SubTxnInfo) error {
	var writes []write
	missed := map[*catalog.Replica]int{}
	for _, sub := range subs {
		listed, first := map[wire.TabletCommitInfo]bool{}, len(writes)
		for _, info := range sub.CommitInfos {
			at := c.tablets[info.TabletID]
			if listed[info] = true; at == nil || !slices.Contains(tx.tables, at.table) {
				continue
			}
			if !slices.ContainsFunc(writes[first:], func(w write) bool { return w.partition == at.partition }) && c.current(at) {
				writes = append(writes, write{subID: sub.SubTxnID, table: at.table, partition: at.partition, indexes: tx.indexesOf(at.table)})
			}
		}
		for _, w := range writes[first:] {
			if err := cmp.Or(checkNotRestoring(w.table, w.partition), c.checkQuorum(tx, w, listed, missed)); err != nil {
				return err
			}
		}
	}
	tx.writes, tx.missed = writes, missed
	return nil
}

func (tx *txn) indexesOf(t *catalog.Table) []int64 {
	if planned := tx.indexes[t.ID]; planned != nil {
		return planned
	}
	return indexIDs(t)
}

func indexIDs(t *catalog.Table) []int64 {
	return catalog.Map(t.Indexes, func(ix *catalog.Index) int64 { return ix.ID })
}

func checkNotRestoring(t *catalog.Table, p *catalog.Partition) error {
	switch {
	case p.Restoring:
		return refuse("Table [%s], Partition [%s] is in restore process. Can not load into it", t.Name, p.Name)
	case t.State == catalog.InRestore && !slices.ContainsFunc(t.Partitions, func(p *catalog.Partition) bool { return p.Restoring }):
		return refuse("Table %s is in restore process. Can not load into it", t.Name)
	}
	return nil
}

func (c *Cluster) checkQuorum(tx *txn, w write, listed map[wire.TabletCommitInfo]bool, missed map[*catalog.Replica]int) error {
	needed := w.table.Quorum(w.partition)
	for _, index := range w.indexes {
		for _, tablet := range w.partition.Tablets[index] {
			good, failed := 0, []string(nil)
			for _, r := range tablet.Replicas {
				if !listed[wire.TabletCommitInfo{TabletID: tablet.ID, BackendID: r.Backend}] {
					missed[r]++
					failed = append(failed, fmt.Sprintf("[replicaId=%d, backendId=%d, backendAlive=%t, version=%d, state=NORMAL]", r.ID, r.Backend, c.backend(r.Backend).alive, r.Version))
				} else if r.LastFailed == 0 {
					good++
				}
			}
			if good < needed {
				return refuse("Failed to commit txn %d, cause tablet %d succ replica num %d < load required replica num %d. table %d, "+
					"partition: [ id=%d, commit version %d, visible version %d ], this tablet detail: %d replicas write data failed: { %s }, "+
					"please check BE log for details; . Please try again later.", tx.id, tablet.ID, good, needed, w.table.ID,
					w.partition.ID, w.partition.Committed, w.partition.Visible, len(failed), strings.Join(failed, ", "))
			}
		}
	}
	return nil
}

// commit commits a transaction that is in PREPARE, and leaves one that is past it alone.
// With explicit, subs are sub-transactions; without, there is one, under the transaction's id.
func (c *Cluster) commit(tx *txn, subs []wire.SubTxnInfo, explicit bool) error {
	if err := cmp.Or(tx.checkTables(), c.checkLoadsEnabled()); err != nil {
		return err
	}
	if explicit {
		tx.subIDs = catalog.Map(subs, func(sub wire.SubTxnInfo) int64 { return sub.SubTxnID })
	}
	switch tx.state {
	case unknownState:
		return refuse("transaction [%d] not found", tx.id)
	case aborted:
		return refuse("transaction [%d] is already aborted. abort reason: %s", tx.id, tx.reason)
	case prepared:
		if err := cmp.Or(tx.checkSchema(), c.stage(tx, subs)); err != nil {
			return err
		}
		c.startPublishing(tx)
	}
	return nil
}

func (tx *txn) whole(infos []wire.TabletCommitInfo) []wire.SubTxnInfo {
	return []wire.SubTxnInfo{{SubTxnID: tx.id, CommitInfos: infos}}
}

// checkSchema refuses to commit a partial update once a text column has another length.
func (tx *txn) checkSchema() error {
	for _, old := range tx.partial {
		resized := func(c catalog.Column) bool {
			return c.UniqueID == old.UniqueID && c.Type.IsText() && c.Type.Len != old.Type.Len
		}
		if old.Type.IsText() && slices.ContainsFunc(tx.tables[0].Columns(), resized) {
			return refuse("transaction [%d] check schema compatibility failed, partial update can't commit with old schema sucessfully .", tx.id) //nolint:misspell // Doris's words
		}
	}
	return nil
}
