// Package tablet stores one replica's rows in memory, as a rowset for each version.
//
// Rows of one key are merged when they are read. A merge-on-write tablet does not do that:
// it relies on a delete bitmap, which Stage starts and Publish completes.
package tablet

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
)

// A gap between versions is normal while publishes overtake each other, but not for this long.
const gapPatience = 20 * time.Second

// Meta is a replica's identity and settings. A restore keeps the ids, and takes the rest
// from the snapshot.
type Meta struct {
	TableID, PartitionID, ReplicaID int64
	SchemaHash                      int32
	Medium                          agent.Medium

	Model        agent.KeysType `thrift:"1"`
	MergeOnWrite bool           `thrift:"2"`
	KeepsBinlog  bool           `thrift:"3"`
	Columns      []agent.Column `thrift:"4"` // of the newest load
}

// Tablet is one replica. It is safe for concurrent use.
type Tablet struct {
	ID int64

	mu       sync.Mutex
	meta     Meta
	unfilled bool // a shadow tablet or a rollup, before Fill

	version  int64             // the highest with no gap below it
	rowsets  []*published      // those up to version that are not empty, oldest first
	ahead    map[int64]*Staged // published, but beyond a gap
	advanced chan struct{}     // closed when version rises; nil while nobody waits
	gapSince time.Time
	binlog   map[int64]*Rowset

	keys        map[string]location // merge-on-write: the newest row of each key
	generation  int                 // rises when rowsets are replaced, which voids older bitmaps
	rows, bytes int64
}

// published is a rowset that has its version.
type published struct {
	Version   int64   `thrift:"1"`
	Rowset    *Rowset `thrift:"2"`
	DeletedAt []int64 `thrift:"3"` // merge-on-write: for each row, the version that replaced it, or zero
}

// New returns a tablet that is empty up to the version asked for.
func New(req *agent.CreateTabletRequest) *Tablet {
	return &Tablet{
		ID: req.TabletID,
		meta: Meta{
			TableID: req.TableID, PartitionID: req.PartitionID, ReplicaID: req.ReplicaID,
			SchemaHash: req.Schema.SchemaHash, Medium: req.Medium, Model: req.Schema.KeysType, Columns: req.Schema.Columns,
			MergeOnWrite: req.MergeOnWrite && req.Schema.KeysType == agent.UniqueKeys,
			KeepsBinlog:  req.Binlog != nil && req.Binlog.Enable,
		},
		unfilled: req.BaseTabletID > 0 && !req.InRestoreMode,
		version:  max(req.Version, 1),
		ahead:    map[int64]*Staged{},
		binlog:   map[int64]*Rowset{},
		keys:     map[string]location{},
	}
}

// Meta returns the tablet's settings.
func (t *Tablet) Meta() Meta {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.meta
}

// Update changes the tablet's settings.
func (t *Tablet) Update(change func(*Meta)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.meta)
}

// Scope returns the ids that faults and counters go by.
func (t *Tablet) Scope() agent.Scope {
	m := t.Meta()
	return agent.Scope{TableID: m.TableID, PartitionID: m.PartitionID, TabletID: t.ID}
}

// Info returns what a BE reports of the tablet, but for its disk and its transactions.
func (t *Tablet) Info() agent.TabletInfo {
	t.mu.Lock()
	defer t.mu.Unlock()
	return agent.TabletInfo{
		TabletID: t.ID, SchemaHash: t.meta.SchemaHash, PartitionID: t.meta.PartitionID, ReplicaID: t.meta.ReplicaID,
		Medium: t.meta.Medium, Version: t.version, RowCount: t.rows, DataSize: t.bytes,
		VersionCount: 1, // as if compacted: the FE refuses loads into tablets with many
		VersionMiss:  !t.unfilled && len(t.ahead) > 0 && time.Since(t.gapSince) > gapPatience,
	}
}

// Unfilled reports whether the tablet still waits for the rows of its base tablet.
func (t *Tablet) Unfilled() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.unfilled
}

// Has reports whether a publish of that version has succeeded. On a merge-on-write tablet
// that takes all versions before it.
func (t *Tablet) Has(version int64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return version <= t.version || t.ahead[version] != nil && (t.unfilled || !t.meta.MergeOnWrite)
}

// Await waits until there is no gap up to version, and reports whether ctx allowed that.
func (t *Tablet) Await(ctx context.Context, version int64) bool {
	for {
		t.mu.Lock()
		if t.version >= version {
			t.mu.Unlock()
			return true
		}
		if t.advanced == nil {
			t.advanced = make(chan struct{})
		}
		advanced := t.advanced
		t.mu.Unlock()
		select {
		case <-advanced:
		case <-ctx.Done():
			return false
		}
	}
}

// Publish gives a rowset its version, unless the tablet has that version already.
// It can be read once the versions before it are there.
func (t *Tablet) Publish(version int64, s *Staged) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if version <= t.version || t.ahead[version] != nil {
		return
	}
	if len(t.ahead) == 0 {
		t.gapSince = time.Now()
	}
	t.ahead[version] = s
	if t.meta.KeepsBinlog && !t.meta.MergeOnWrite {
		t.binlog[version] = s.Rowset
	}
	t.advance()
}

// advance takes in the rowsets that follow on from version.
func (t *Tablet) advance() {
	for !t.unfilled && t.ahead[t.version+1] != nil {
		t.version++
		s := t.ahead[t.version]
		delete(t.ahead, t.version)
		t.gapSince = time.Now()
		if rowset := t.add(t.version, s); t.meta.KeepsBinlog {
			t.binlog[t.version] = rowset
		}
	}
	if t.advanced != nil {
		close(t.advanced)
		t.advanced = nil
	}
}

// add appends a rowset, and returns it as it is stored.
func (t *Tablet) add(version int64, s *Staged) *Rowset {
	rowset := *s.Rowset
	if reflect.DeepEqual(rowset.Columns, t.meta.Columns) {
		rowset.Columns = t.meta.Columns // thousands of small rowsets share one list
	} else if len(rowset.Columns) > 0 {
		t.meta.Columns = rowset.Columns
	}
	if len(rowset.Rows) == 0 && len(rowset.Conditions) == 0 {
		return &rowset
	}
	p := &published{Version: version, Rowset: &rowset}
	if t.meta.MergeOnWrite {
		t.completePartialUpdate(&rowset)
		t.completeBitmap(p, s)
	}
	t.append(p)
	return &rowset
}

func (t *Tablet) append(p *published) {
	t.rowsets = append(t.rowsets, p)
	t.rows += int64(len(p.Rowset.Rows))
	for _, row := range p.Rowset.Rows {
		for _, cell := range row {
			t.bytes += int64(len(cell.Text)) + 1
		}
	}
}

// reset empties the tablet, to be filled up to version. It keeps the rowsets that are ahead of that.
func (t *Tablet) reset(version int64) {
	t.version, t.rowsets, t.rows, t.bytes, t.unfilled = version, nil, 0, 0, false
	t.keys = map[string]location{}
	t.generation++
	maps.DeleteFunc(t.ahead, func(v int64, _ *Staged) bool { return v <= version })
}

// upTo returns the rowsets of the versions up to that one.
func (t *Tablet) upTo(version int64) []*published {
	n, _ := slices.BinarySearchFunc(t.rowsets, version+1, func(p *published, v int64) int { return int(p.Version - v) })
	return t.rowsets[:n]
}

// Binlog returns the rowset of a version, or nil if the tablet has no binlog entry for it.
func (t *Tablet) Binlog(version int64) *Rowset {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.binlog[version]
}

// DropBinlog removes the binlog entries up to a version.
func (t *Tablet) DropBinlog(version int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.binlog, func(v int64, _ *Rowset) bool { return v <= version })
}
