package plan

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
)

// Layout is a table's tablets on both sides. The target's are as of the job's position,
// but the source's are from the future: what a load wrote to may be gone by now.
type Layout struct {
	source  map[int64]*wire.PartitionMeta // nil if the source no longer has the table
	target  map[int64]*wire.PartitionMeta
	dropped map[int64]bool
	byRange map[rangeKey]*Partition
	routes  map[[2]int64][]Route // by source and target partition
	// Tablets is the size of the target table.
	Tablets int
	// Checked is when the target table was last found in lockstep.
	Checked time.Time
}

type rangeKey struct {
	text string
	temp bool
}

// Route pairs a source tablet with the target tablet of the same index and bucket.
type Route struct {
	Source, Target *wire.TabletMeta
	Salvaged       bool // Source is as it was last seen, before its partition was dropped
}

// NewLayout pairs a table's two sides. source is nil if the table is gone, and must have
// been read after the records that the layout will serve were written.
func NewLayout(m *Mirror, source, target *wire.TableMeta, dropped map[int64]bool) *Layout {
	l := &Layout{
		source: partitionsByID(source), target: partitionsByID(target), dropped: dropped,
		byRange: map[rangeKey]*Partition{}, routes: map[[2]int64][]Route{}, Tablets: Tablets(target),
	}
	for _, p := range m.Partitions {
		l.byRange[rangeKey{p.Range, p.Temp}] = p
	}
	return l
}

func partitionsByID(t *wire.TableMeta) map[int64]*wire.PartitionMeta {
	if t == nil {
		return nil
	}
	partitions := map[int64]*wire.PartitionMeta{}
	for i := range t.Partitions {
		partitions[t.Partitions[i].ID] = &t.Partitions[i]
	}
	return partitions
}

// droppedRollup says that the target has a rollup whose drop lies ahead in the binlog.
// No load can commit without it, so it has to go early.
type droppedRollup struct{ name string }

func (e droppedRollup) Error() string { return "the source dropped rollup " + e.name }

var errRewritten = errors.New("the source has rewritten the table since, and the old tablets are gone")

// route pairs all tablets of a partition. written are the indexes that the load wrote, if known.
func (s *State) route(t *Table, l *Layout, source *wire.PartitionMeta, target *Partition, written []int64) ([]Route, error) {
	key := [2]int64{source.ID, target.ID}
	if routes, ok := l.routes[key]; ok {
		return routes, nil
	}
	var routes []Route
	for position, to := range l.target[target.ID].Indexes {
		name := to.Name
		if position == 0 {
			name = ""
		}
		from, err := s.sourceIndex(t, l, source, name, written)
		if err != nil {
			return nil, err
		}
		if len(from.Tablets) != len(to.Tablets) {
			return nil, fmt.Errorf("partition %s has %d buckets at the source and %d on the target", target.Name, len(from.Tablets), len(to.Tablets))
		}
		for bucket := range to.Tablets {
			routes = append(routes, Route{Source: &from.Tablets[bucket], Target: &to.Tablets[bucket]})
		}
	}
	l.routes[key] = routes
	return routes, nil
}

// sourceIndex finds the source's index for one of the target's, by id where that is known:
// after a schema change, an index of the same name holds rows of another shape.
func (s *State) sourceIndex(t *Table, l *Layout, source *wire.PartitionMeta, name string, written []int64) (*wire.IndexMeta, error) {
	m := t.Target
	id := m.sourceIndex(name)
	at := slices.IndexFunc(source.Indexes, func(index wire.IndexMeta) bool { return index.ID == id })
	if id == 0 {
		if at = 0; name != "" {
			at = slices.IndexFunc(source.Indexes, func(index wire.IndexMeta) bool { return index.Name == name })
		}
		if at >= 0 {
			id = source.Indexes[at].ID
		}
	}
	switch {
	case at < 0 && name != "" && (id != 0 || slices.ContainsFunc(written, func(id int64) bool { return l.dropped[id] })):
		return nil, droppedRollup{name}
	case at < 0 || len(written) > 0 && !slices.Contains(written, id):
		return nil, errRewritten
	}
	if _, bound := m.Indexes[id]; !bound {
		if slices.Contains(t.Shadows, id) {
			return nil, errRewritten
		}
		if m.Indexes == nil {
			m.Indexes = map[int64]string{}
		}
		m.Indexes[id] = name
		s.touch(t)
	}
	return &source.Indexes[at], nil
}
