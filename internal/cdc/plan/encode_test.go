package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
)

func row(values ...string) (r source.Row) {
	for _, v := range values {
		r = append(r, source.Value{Text: []byte(v)})
	}
	return r
}

// encoder is that of a table of two columns.
func encoder(t *testing.T, policy job.UnfitPolicy, key, value source.Type) *Encoder {
	r := newRig(t, job.CDC{OnUnfit: policy, MaxStringBytes: 5}, table("t", func(t *source.Table) {
		t.Columns = t.Columns[:2]
		t.Columns[0].Type, t.Columns[1].Type = key, value
	}))
	r.align()
	return r.Encoder(r.Tables[1])
}

func written(e *Encoder, before, after source.Row) string {
	var lines Lines
	if err := e.Write(&lines, before, after); err != nil {
		return err.Error()
	}
	return fmt.Sprint(strings.NewReplacer("\t", ",", "\n", ";", `"`, "").Replace(string(lines.Text)), " ", lines.Rows, lines.Unfit)
}

func TestAChangedKeyIsDeletedFirst(t *testing.T) {
	e := encoder(t, job.UnfitStop, varchar(4), integer)
	for want, halves := range map[string][2]source.Row{
		`a,\N,1;A,2,0; 2 0`: {row("a", "1"), row("A", "2")},
		`a,2,0; 1 0`:        {row("a", "1"), row("a", "2")},
		`a,\N,1; 1 0`:       {row("a", "1"), nil},
		` 0 0`:              {row("too long", "1"), nil},
	} {
		if got := written(e, halves[0], halves[1]); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEachPolicyForValuesThatDoNotFit(t *testing.T) {
	day, moment := source.Type{Kind: source.Date}, source.Type{Kind: source.DateTime, Scale: 3}
	money := source.Type{Kind: source.Decimal, Size: 4, Scale: 2}
	for _, c := range []struct {
		of             source.Type
		value, clamped string
	}{
		{day, "0000-00-00", "0000-01-01"},
		{day, "2023-02-29", "2023-02-28"},
		{day, "0000-02-29", "0000-02-28"},
		{day, "0044-03-15 BC", "0000-01-01"},
		{day, "10000-01-01", "9999-12-31"},
		{moment, "2024-00-05 01:02:03.500", "2024-01-05 01:02:03.500"},
		{moment, "infinity", "9999-12-31 23:59:59.999"},
		{moment, "-infinity", "0000-01-01"},
		{money, "NaN", `\N`},
		{money, "-Infinity", "-099.99"},
		{varchar(4), "abcé", "abc"},
		{source.Type{Kind: source.String}, "123456", "12345"},
	} {
		for policy, want := range map[job.UnfitPolicy]string{
			job.UnfitStop: "column a of the row with id=7 holds ", job.UnfitNull: `7,\N,0; 1 1`,
			job.UnfitClamp: "7," + c.clamped + ",0; 1 1", job.UnfitSkip: `7,\N,1; 1 1`,
		} {
			if got := written(encoder(t, policy, integer, c.of), nil, row("7", c.value)); !strings.HasPrefix(got, want) {
				t.Errorf("%s of %s: got %q, want %q", policy, c.value, got, want)
			}
		}
	}
	for _, fits := range []string{"2024-02-29", "0000-01-01", "9999-12-31"} {
		if got := written(encoder(t, job.UnfitStop, integer, day), nil, row("7", fits)); got != "7,"+fits+",0; 1 0" {
			t.Errorf("%s: got %q", fits, got)
		}
	}
}

func TestAKeyIsNeverChangedToFit(t *testing.T) {
	for policy, want := range map[job.UnfitPolicy]string{job.UnfitNull: "column id", job.UnfitClamp: "column id", job.UnfitSkip: " 0 1"} {
		if got := written(encoder(t, policy, source.Type{Kind: source.Date}, integer), nil, row("0000-00-00", "1")); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", policy, got, want)
		}
	}
}
