package gtid

import (
	"regexp"
	"strings"
	"testing"
)

// plain is what can stand in a position, and between quotes in SQL.
var plain = regexp.MustCompile(`^[0-9a-z_:,-]*$`)

// FuzzParse checks that a set reads back from its text, and holds each of the items that it was read from.
func FuzzParse(f *testing.F) {
	f.Add(uuid+":7:1-3:Tag:2,\n"+uuid+":4-5", false)
	f.Add(uuid+":a", false)
	f.Add("1-2-3, 0-1-9,0-2-5", true)
	f.Fuzz(func(t *testing.T, text string, mariaDB bool) {
		set, err := Parse(text, mariaDB)
		if err != nil {
			return
		}
		printed := Text(set)
		if again, err := Parse(printed, mariaDB); err != nil || Text(again) != printed || !plain.MatchString(printed) {
			t.Fatalf("%s came back as %v: %v", printed, again, err)
		}
		for _, item := range strings.Fields(strings.ReplaceAll(text, ",", " ")) {
			if part, err := Parse(item, mariaDB); err != nil || Text(part) == "" || !set.Covers(part) {
				t.Fatalf("%s lacks %s: %v", printed, item, err)
			}
		}
	})
}
