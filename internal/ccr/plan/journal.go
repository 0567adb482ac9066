package plan

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/job"
)

// The state is stored as items:
//
//	progress                      Progress
//	table/<source id>             Table
//	partition/<target table>/<id> Partition
//	partition/origin/<source id>  origin
//	partition/views/<time>        Sighting
//	view/<name>                   View
const (
	progressItem = "progress"
	// PartitionItems starts the names of the items that a status can do without.
	PartitionItems = "partition/"
)

func tableItem(id int64) string { return fmt.Sprintf("table/%d", id) }
func partitionItem(mirror, id int64) string {
	return fmt.Sprintf("%s%d/%d", PartitionItems, mirror, id)
}
func viewItem(name string) string { return "view/" + name }

// A journal collects what has changed since the last checkpoint.
type journal struct {
	tables map[int64]bool
	items  map[string]any
	events []job.Event
	stored map[int64]map[int64]Partition // by target table, as the store has them
}

func newJournal() journal {
	return journal{tables: map[int64]bool{}, items: map[string]any{}, stored: map[int64]map[int64]Partition{}}
}

func (j *journal) touch(t *Table) { j.tables[t.ID] = true }

// touchPartition spares a load the look at all of its table's partitions.
func (j *journal) touchPartition(m *Mirror, p *Partition) {
	if j.stored[m.ID] == nil {
		j.stored[m.ID] = map[int64]Partition{}
	}
	if j.stored[m.ID][p.ID] != *p {
		j.stored[m.ID][p.ID] = *p
		j.items[partitionItem(m.ID, p.ID)] = *p
	}
}

// Changed reports whether anything but Progress has changed since the last Changes.
func (s *State) Changed() bool { return len(s.tables)+len(s.items)+len(s.events) > 0 }

// Changes returns the items to store and the events to log, and forgets them. If they
// cannot be stored, the state has to be loaded again.
func (s *State) Changes() (map[string]any, []job.Event) {
	if !s.Owing() {
		s.Settled = s.Position
	}
	s.items[progressItem] = s.Progress
	for id := range s.tables {
		s.items[tableItem(id)] = nil
		if t := s.Tables[id]; t != nil {
			s.items[tableItem(id)] = t
			s.diffPartitions(t.Target)
			s.diffPartitions(t.Staged)
		}
	}
	if len(s.tables) > 0 {
		s.dropOrphanedPartitions()
	}
	items, events := s.items, s.events
	s.tables, s.items, s.events = map[int64]bool{}, map[string]any{}, nil
	return items, events
}

func (s *State) diffPartitions(m *Mirror) {
	if m == nil {
		return
	}
	for _, p := range m.Partitions {
		s.touchPartition(m, p)
	}
	for id := range s.stored[m.ID] {
		if m.Partitions[id] == nil {
			s.items[partitionItem(m.ID, id)] = nil
			delete(s.stored[m.ID], id)
		}
	}
}

func (s *State) dropOrphanedPartitions() {
	live := s.mirrors()
	for mirror, partitions := range s.stored {
		if live[mirror] == nil {
			for id := range partitions {
				s.items[partitionItem(mirror, id)] = nil
			}
			delete(s.stored, mirror)
		}
	}
}

func (s *State) mirrors() map[int64]*Mirror {
	mirrors := make(map[int64]*Mirror, len(s.Tables))
	for _, t := range s.Tables {
		for _, m := range []*Mirror{t.Target, t.Staged} {
			if m != nil {
				mirrors[m.ID] = m
			}
		}
	}
	return mirrors
}

// Restore rebuilds a job's state from its stored items. It passes over items that are not its own.
func Restore(j job.Job, items map[string][]byte) (*State, error) {
	s := New(j)
	for item, body := range items {
		if err := s.load(item, body); err != nil {
			return nil, fmt.Errorf("the stored item %s is damaged: %w", item, err)
		}
	}
	slices.SortFunc(s.sightings, func(a, b Sighting) int { return a.At.Compare(b.At) })
	for id, m := range s.mirrors() {
		m.Partitions = map[int64]*Partition{}
		for _, p := range s.stored[id] {
			m.Partitions[p.ID] = &p
		}
	}
	return s, nil
}

func (s *State) load(item string, body []byte) error {
	if strings.HasPrefix(item, originItems) || strings.HasPrefix(item, sightingItems) {
		return s.loadPast(item, body)
	}
	switch kind, key, _ := strings.Cut(item, "/"); kind {
	case progressItem:
		return json.Unmarshal(body, &s.Progress)
	case "table":
		t := &Table{}
		err := json.Unmarshal(body, t)
		s.Tables[t.ID] = t
		return err
	case "view":
		s.Views[key] = &View{}
		return json.Unmarshal(body, s.Views[key])
	case "partition":
		var mirror int64
		var p Partition
		if _, err := fmt.Sscanf(key, "%d/", &mirror); err != nil {
			return err
		}
		if s.stored[mirror] == nil {
			s.stored[mirror] = map[int64]Partition{}
		}
		err := json.Unmarshal(body, &p)
		s.stored[mirror][p.ID] = p
		return err
	}
	return nil
}

func (s *State) loadPast(item string, body []byte) error {
	if strings.HasPrefix(item, sightingItems) {
		s.sightings = append(s.sightings, Sighting{})
		return json.Unmarshal(body, &s.sightings[len(s.sightings)-1])
	}
	o := &origin{}
	err := json.Unmarshal(body, o)
	s.origins[o.Partition.ID] = o
	return err
}
