package verify

import (
	"testing"

	"github.com/dorisync/dorisync/internal/job"
)

func TestConsentCoversOnlyWhatWasShown(t *testing.T) {
	rows := func(table, part string, keys ...string) job.Difference {
		d := job.Difference{Table: table, Part: part, Kind: job.DiffersInRows}
		for _, key := range keys {
			d.Samples = append(d.Samples, job.Sample{Key: key, Problem: job.RowChanged})
		}
		return d
	}
	foreign := func(table, part string) job.Difference {
		return job.Difference{Table: table, Part: part, Kind: job.ForeignWrite}
	}
	shown := []job.Difference{rows("x", "p1", "k=1", "k=2"), rows("x", "p2"), foreign("y", "p1")}
	for name, c := range map[string]struct {
		job.Difference
		agreed bool
	}{
		"the same":                          {rows("x", "p1", "k=1", "k=2"), true},
		"the same, without its keys":        {rows("x", "p1"), true},
		"one that was shown without keys":   {rows("x", "p2", "k=7"), true},
		"a key in a range that is cut anew": {rows("x", "from 2", "k=2"), true},
		"a table that has since halted":     {foreign("y", ""), true},
		"another key in the same place":     {rows("x", "p1", "k=1", "k=3"), false},
		"another partition":                 {rows("x", "p3"), false},
		"another table":                     {rows("z", "p1", "k=1"), false},
		"a foreign write in the same place": {foreign("x", "p1"), false},
	} {
		if agreedTo(shown, c.Difference) != c.agreed {
			t.Errorf("%s: want agreed to be %t", name, c.agreed)
		}
	}
}
