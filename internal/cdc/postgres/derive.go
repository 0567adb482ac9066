package postgres

import (
	"cmp"
	"slices"
)

// A Relation message gives the names and types of a table's columns at some point of the log,
// but not their attnums. The catalog has those, but is ahead of the log by any number of
// changes. So the message is fitted between the known definition and the catalog's: it has
// the columns that both have, some that were dropped since, and the first few that were added.
// If it fits in just one way, and no way between the two hides a value, it is followed in place.

// derive returns the table as the rows after a message have it, or else why it cannot tell.
func (d *database) derive(old table, catalog *definition, message []field, commit lsn) (_ table, doubt string) {
	now := d.describeAs(old, catalog)
	if why := cmp.Or(now.Problem, untold(old, now)); why != "" {
		return table{}, why
	}
	ways := readings(old.def, catalog, message)
	if len(ways) != 1 || catalog.LastDropped > old.def.LastNum {
		return table{}, "its columns have changed more than once, and the log does not say which of them its rows have"
	}

	def := *now.def
	def.Attributes, def.LastNum = nil, old.def.LastNum
	for k, num := range ways[0] {
		var a attribute
		i, j := old.def.find(num), catalog.find(num)
		if j >= 0 {
			a = catalog.Attributes[j] // whose type holds all that the earlier ones did
		} else {
			a = old.def.Attributes[i]
		}
		if i < 0 || a.Version != old.def.Attributes[i].Version {
			a.Version = "" // the catalog's may be a later one
		}
		a.field, a.Num = message[k], num
		def.Attributes, def.LastNum = append(def.Attributes, a), max(def.LastNum, num)
	}
	def.Since, def.Earlier = commit, [][]field{old.def.fields()}
	if old.def.Since == commit {
		def.Earlier = append(def.Earlier, old.def.Earlier...)
	}
	now = d.describe(&def)
	return now, cmp.Or(now.Problem, untoldKey(old, now), untoldValues(old, now))
}

// describeAs describes a table under the name that it is known by. Renames are left to
// surveys, which see both halves of a swap.
func (d *database) describeAs(known table, catalog *definition) table {
	def := *catalog
	def.Schema, def.Name = known.def.Schema, known.def.Name
	return d.describe(&def)
}

// readings returns up to two ways in which attnums can be given to a message's fields.
func readings(old, now *definition, message []field) (ways [][]int) {
	candidates := slices.Clone(old.Attributes)
	for _, a := range now.Attributes {
		if a.Num > old.LastNum {
			candidates = append(candidates, a)
		}
	}
	needed := 0 // how many candidates have to be passed
	for i, a := range old.Attributes {
		if now.find(a.Num) >= 0 {
			needed = i + 1
		}
	}
	barren := map[[2]int]bool{}
	var try func(i int, nums []int)
	try = func(i int, nums []int) {
		k, found := len(nums), len(ways)
		if k == len(message) && i >= needed && found < 2 {
			ways = append(ways, slices.Clone(nums))
		}
		if k == len(message) || i == len(candidates) || found == 2 || barren[[2]int{i, k}] {
			return
		}
		a := candidates[i]
		if couldBe(message[k], a, old, now) {
			try(i+1, append(nums, a.Num))
		}
		if now.find(a.Num) < 0 {
			try(i+1, nums)
		}
		barren[[2]int{i, k}] = len(ways) == found
	}
	try(0, nil)
	return ways
}

// couldBe reports whether an attribute may have looked like a field between two definitions.
func couldBe(f field, a attribute, old, now *definition) bool {
	last := a
	if j := now.find(a.Num); j >= 0 {
		last = now.Attributes[j]
		if a.Num <= old.LastNum && a.Version == last.Version {
			return alike(f, a.field) // nobody has touched it
		}
	}
	return slices.Contains([]uint32{family(a.Type), family(a.Base), family(last.Type)}, family(f.Type))
}

func alike(a, b field) bool { return a.Name == b.Name && a.Type == b.Type && a.Typmod == b.Typmod }
