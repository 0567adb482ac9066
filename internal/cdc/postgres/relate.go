package postgres

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// Relate implements source.Source. It also returns a table of which only Native differs:
// the next change is judged by what has happened since, and so costs no needless copy.
func (*database) Relate(known, surveyed []*source.Table) (changes []source.Change) {
	fresh := map[string]*source.Table{}
	for _, t := range surveyed {
		fresh[t.ID] = t
	}
	for _, old := range known {
		if change, differs := relate(old, fresh[old.ID]); differs {
			changes = append(changes, change)
		}
		delete(fresh, old.ID)
	}
	for _, t := range surveyed {
		if fresh[t.ID] != nil {
			changes = append(changes, source.Change{New: t, Recopy: "the table is new to the job"})
		}
	}
	return changes
}

func relate(before, after *source.Table) (change source.Change, differs bool) {
	change = source.Change{Old: before, New: after}
	if after == nil {
		return change, true
	}
	old, err1 := revive(before)
	now, err2 := revive(after)
	switch {
	case err1 != nil || err2 != nil:
		change.Recopy = "its stored definition is damaged"
	case reflect.DeepEqual(old.essence(), now.essence()):
		return change, false
	case now.Problem == "":
		change.Recopy = untold(old, now)
	}
	return change, true
}

// essence leaves out what differs between two surveys of a table that nobody has altered.
func (t table) essence() table {
	outer, def := *t.Table, *t.def
	outer.Rows, outer.Native, def.Rows, def.Since, def.Earlier = 0, nil, 0, 0, nil
	def.Heaps = slices.Clone(def.Heaps)
	for i := range def.Heaps {
		def.Heaps[i].Clean = false
	}
	return table{&outer, &def}
}

// untold returns why a table may have got rows or values of which the log does not tell,
// on any way from one definition to a later one. Without a reason, it can be altered in place.
func untold(old, now table) string {
	switch {
	case old.Problem != "":
		return "it could not be replicated until now"
	case old.def.Membership.OID != 0 && old.def.Membership.OID != now.def.Membership.OID:
		return "it was taken out of the publication"
	}
	if why := cmp.Or(untoldKey(old, now), untoldRows(old.def, now.def), untoldValues(old, now)); why != "" {
		return why
	}
	if len(readings(old.def, now.def, old.def.fields())) > 1 {
		return "a column was dropped and one of its type added, and the log does not tell their values apart"
	}
	return ""
}

func untoldKey(old, now table) string {
	if slices.EqualFunc(old.Key, now.Key, func(i, j int) bool { return old.Columns[i].ID == now.Columns[j].ID }) {
		return ""
	}
	return "its key has changed"
}

func untoldRows(old, now *definition) string {
	if !old.Partitioned {
		return ""
	}
	left := map[uint32]heap{}
	for _, h := range old.Heaps {
		left[h.OID] = h
	}
	for _, h := range now.Heaps {
		switch was, known := left[h.OID]; {
		case !known && !h.Clean, known && was.Attached != h.Attached:
			return fmt.Sprintf("the partition %s was attached", h.Name)
		case known && was.File != h.File: // the TRUNCATE of a partition is not published
			return fmt.Sprintf("the partition %s was truncated or rewritten", h.Name)
		}
		delete(left, h.OID)
	}
	for _, h := range old.Heaps {
		if _, gone := left[h.OID]; gone {
			return fmt.Sprintf("the partition %s was detached or dropped", h.Name)
		}
	}
	return ""
}

func untoldValues(old, now table) string {
	// TRUNCATE, VACUUM FULL and CLUSTER move a table too, but keep its TOAST table if it has one.
	var moved, rewritten bool
	if !old.def.Partitioned {
		was, is := old.def.Heaps[0], now.def.Heaps[0]
		moved = was.File != is.File
		rewritten = moved && (was.Toast == 0 || was.Toast != is.Toast)
	}
	for j, a := range now.def.Attributes {
		i, why := old.def.find(a.Num), ""
		switch {
		case i >= 0 && old.Columns[i].Excluded != now.Columns[j].Excluded:
			why = "was excluded or included"
		case now.Columns[j].Excluded:
		case i < 0 && a.Num <= old.def.LastNum:
			why = "is no longer generated"
		case i < 0 && moved && a.Missing == nil: // a volatile default, or a constant that is forgotten
			why = "was added, and the table rewritten"
		case i < 0:
		case rewritten && old.def.Attributes[i].Version != a.Version: // nothing tells whether there was a USING
			why = "was altered, and the table rewritten"
		case !printsAlike(old.def.Attributes[i], a):
			why = "has a type that now prints its values differently"
		}
		if why != "" {
			return fmt.Sprintf("the column %s %s", a.Name, why)
		}
	}
	return ""
}

// printsAlike reports whether the same stored bytes make the same value under both.
func printsAlike(old, now attribute) bool {
	for id, word := range old.Words {
		if now.Words[id] != word {
			return false
		}
	}
	return family(old.Base) == family(now.Base)
}

func family(oid uint32) uint32 {
	switch oid {
	case pgtype.VarcharOID:
		return pgtype.TextOID
	case pgtype.TimestamptzOID:
		return pgtype.TimestampOID
	}
	return oid
}
