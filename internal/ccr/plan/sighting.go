package plan

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
)

// A Sighting is the source's views at one moment. A job that holds back gives its target
// those of the newest one that is ripe, where another job gives it the current ones.
type Sighting struct {
	Views map[string]doris.View `json:"views"`
	// Tip and At are the source's newest record and the time, after the views were read.
	Tip int64     `json:"tip"`
	At  time.Time `json:"at"`
	// Ripe says that its turn has come.
	Ripe bool `json:"ripe,omitempty"`
}

const sightingItems = PartitionItems + "views/"

func (v Sighting) item() string { return fmt.Sprint(sightingItems, v.At.UnixNano()) }

// NoteViews keeps a sighting, unless it is like the last.
func (s *State) NoteViews(views map[string]doris.View, tip int64) {
	if n := len(s.sightings); n > 0 && reflect.DeepEqual(s.sightings[n-1].Views, views) {
		return
	}
	v := Sighting{Views: views, Tip: tip, At: s.Now().UTC()}
	s.sightings, s.items[v.item()] = append(s.sightings, v), v
}

// RipenViews moves on to the newest sighting whose turn has come.
func (s *State) RipenViews() {
	if s.InFullCopy { // which gives the target the current views
		s.dropSightings(len(s.sightings))
	}
	if !s.spec.HoldsBack() && len(s.sightings) > 0 {
		s.dropSightings(len(s.sightings))
		s.ViewsDue = true
	}
	for i, v := range slices.Backward(s.sightings) {
		if v.Ripe {
			return
		} else if v.Tip <= s.Position && s.ripe(v.Tip, v.At) {
			v.Ripe, s.ViewsDue = true, true
			s.sightings[i], s.items[v.item()] = v, v
			s.dropSightings(i)
			return
		}
	}
}

// PastViews returns the views that the target is to have, unless those are the source's
// current ones. They are nil while no sighting is ripe.
func (s *State) PastViews() (views map[string]doris.View, past bool) {
	if past = s.spec.HoldsBack() && !s.InFullCopy; past && first(s.sightings).Ripe {
		views = s.sightings[0].Views
	}
	return views, past
}

func (s *State) dropSightings(n int) {
	for _, v := range s.sightings[:n] {
		s.items[v.item()] = nil
	}
	s.sightings = s.sightings[n:]
}
