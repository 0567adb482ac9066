package gtid

import (
	"testing"

	"pgregory.net/rapid"
)

const uuid = "3e11fa47-71ca-11e1-9e33-c80aa9429562"

func TestParse(t *testing.T) {
	for _, c := range []struct {
		text    string
		mariaDB bool
		want    string
	}{
		{"3E11FA47-71CA-11E1-9E33-C80AA9429562:7:1-3:Tag:2,\n" + uuid + ":4-5", false, uuid + ":1-5:7," + uuid + ":tag:2"},
		{"1-2-3, 0-1-9,0-2-5", true, "0-1-9,1-2-3"},
		{uuid, false, "refused"},
		{uuid + ":l00", false, "refused"}, // a slip of the finger is no tag of an empty set
		{uuid + ":a:b:1", false, "refused"},
		{uuid + ":0", false, "refused"},
		{uuid + ":5-4", false, "refused"},
		{"0-1-2", false, "refused"},
		{"0-1", true, "refused"},
		{"0-1-2'", true, "refused"},
	} {
		got := "refused"
		if set, err := Parse(c.text, c.mariaDB); err == nil {
			got = Text(set)
		}
		if got != c.want {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}
}

func TestRangesAgreeWithAMap(t *testing.T) {
	ids := rapid.Custom(func(t *rapid.T) ID {
		return ID{Origin: rapid.SampledFrom([]string{uuid, uuid + ":a"}).Draw(t, "origin"), Number: rapid.Uint64Range(1, 9).Draw(t, "number")}
	})
	draw := func(t *rapid.T) (Set, map[ID]bool) {
		set, twin := new(MySQL), map[ID]bool{}
		for _, id := range rapid.SliceOf(ids).Draw(t, "ids") {
			set.Add(id)
			twin[id] = true
		}
		parsed, err := Parse(Text(set), false)
		if err != nil {
			t.Fatal(err)
		}
		return parsed, twin
	}
	rapid.Check(t, func(t *rapid.T) {
		a, inA := draw(t)
		b, inB := draw(t)
		covers := true
		for id := range inB {
			if covers = covers && inA[id]; a.Has(id) != inA[id] {
				t.Fatalf("%s is wrong about %v", Text(a), id)
			}
		}
		if a.Covers(b) != covers {
			t.Fatalf("%s is wrong about %s", Text(a), Text(b))
		}
	})
}
