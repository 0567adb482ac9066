package catalog

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
)

// Truncate rounds a time down to the start of a unit such as "month".
func Truncate(t time.Time, unit string) time.Time {
	y, m, d := t.Date()
	switch strings.ToLower(unit) {
	case "year":
		m, d = 1, 1
	case "quarter":
		m, d = (m-1)/3*3+1, 1
	case "month":
		d = 1
	case "week":
		d -= (int(t.Weekday()) + 6) % 7
	case "day":
	default:
		return t.Truncate(clockUnit(unit))
	}
	return time.Date(y, m, d, 0, 0, 0, 0, time.UTC)
}

// Advance adds n units to a time.
func Advance(t time.Time, n int, unit string) time.Time {
	switch strings.ToLower(unit) {
	case "year":
		return t.AddDate(n, 0, 0)
	case "quarter":
		return t.AddDate(0, 3*n, 0)
	case "month":
		return t.AddDate(0, n, 0)
	case "week":
		return t.AddDate(0, 0, 7*n)
	case "day":
		return t.AddDate(0, 0, n)
	default:
		return t.Add(time.Duration(n) * clockUnit(unit))
	}
}

func clockUnit(unit string) time.Duration {
	return cmp.Or(map[string]time.Duration{"hour": time.Hour, "minute": time.Minute}[strings.ToLower(unit)], time.Second)
}

// Period is the range of one unit that starts at the given time.
func Period(start time.Time, unit string) Bounds {
	return Bounds{
		Lower: Key{{Text: start.Format(time.DateTime)}},
		Upper: Key{{Text: Advance(start, 1, unit).Format(time.DateTime)}},
	}
}

// AutoPartition defines the partition that Doris makes for a row that fits no other.
func (t *Table) AutoPartition(key Key) (PartitionDef, error) {
	if t.Partitioning.Kind == Range {
		at, ok := ParseTime(key[0].Text)
		if !ok {
			return PartitionDef{}, Refuse("date literal [%s] is invalid", key[0])
		}
		start := Truncate(at, t.Partitioning.Unit)
		return PartitionDef{Name: start.Format("p20060102150405"), Bounds: Period(start, t.Partitioning.Unit)}, nil
	}
	name := "p" + Join(key, "", func(v Value) string {
		if v.Null {
			return "X"
		}
		return nameSafe(v.Text) + strconv.Itoa(len(utf16.Encode([]rune(v.Text))))
	})
	if len(name) > 50 {
		return PartitionDef{}, Refuse("Partition name's length is over limit of 50. abort to create.")
	}
	return PartitionDef{Name: name, Bounds: Bounds{In: []Key{key}}}, nil
}

func nameSafe(text string) string {
	var name strings.Builder
	if strings.HasPrefix(text, "-") {
		name.WriteByte('_')
	}
	for _, r := range text {
		if '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			name.WriteRune(r)
		} else {
			fmt.Fprintf(&name, "%x", r)
		}
	}
	return name.String()
}
