package plan

import (
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
)

var (
	// line is a naive reader of a load with two columns of text.
	line    = regexp.MustCompile(`(?s)^"((?:[^"\\]|\\.)*)"\t"((?:[^"\\]|\\.)*)"\t0\n$`)
	escaped = regexp.MustCompile(`(?s)\\(.)`)
)

// FuzzText checks that no text leaves its field, and that one which is too long loses only whole characters at its end.
func FuzzText(f *testing.F) {
	f.Add("\\N", "\"\t\n\\")
	f.Add("", "abcdé")
	f.Fuzz(func(t *testing.T, key, value string) {
		const limit = 5
		if !utf8.ValidString(key) || !utf8.ValidString(value) || len(key) > 1000 {
			t.Skip("a reader marks it as invalid, or no policy lets it pass")
		}
		var lines Lines
		err := encoder(t, job.UnfitClamp, varchar(1000), varchar(limit)).Write(&lines, nil, row(key, value))
		m := line.FindStringSubmatch(string(lines.Text))
		if err != nil || m == nil || escaped.ReplaceAllString(m[1], "$1") != key {
			t.Fatalf("got %q: %v", lines.Text, err)
		}
		got := escaped.ReplaceAllString(m[2], "$1")
		_, next := utf8.DecodeRuneInString(strings.TrimPrefix(value, got))
		if !strings.HasPrefix(value, got) || !utf8.ValidString(got) || len(got) > limit || got != value && len(got)+next <= limit || (lines.Unfit > 0) != (got != value) {
			t.Fatalf("%q became %q, with %d values unfit", value, got, lines.Unfit)
		}
	})
}

// printedDate is any date that a server prints, in a calendar or not.
var printedDate = regexp.MustCompile(`^(\d{4,7}-\d\d-\d\d( BC)?|-?infinity)$`)

// FuzzDates holds the encoder to Go's calendar.
func FuzzDates(f *testing.F) {
	for _, date := range []string{"2024-02-29", "1900-02-29", "0000-00-00", "0044-03-15 BC", "10000-01-01", "-infinity"} {
		f.Add(date)
	}
	f.Fuzz(func(t *testing.T, date string) {
		if !printedDate.MatchString(date) {
			t.Skip("no server prints that")
		}
		exists := func(date string) bool {
			_, err := time.Parse(time.DateOnly, date)
			return err == nil && date != "0000-02-29"
		}
		got := strings.Split(written(encoder(t, job.UnfitClamp, integer, source.Type{Kind: source.Date}), nil, row("7", date)), ",")
		if len(got) != 3 || !exists(got[1]) || exists(date) != (got[1] == date) {
			t.Fatalf("got %q", got)
		}
	})
}
