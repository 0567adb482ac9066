package doris

import (
	"regexp"
	"slices"
	"strings"
)

// Definition is a CREATE TABLE as Doris writes it, in SHOW CREATE TABLE and in the binlog.
// Doris does not always quote or escape, so the text is taken apart by its lines, which
// it lays out the same way every time, and not by its grammar.
type Definition struct {
	// Lines stand between the table's name and its properties.
	Lines      []string
	Properties map[string]string
}

var (
	propertyLine = regexp.MustCompile(`^"([^"]+)" = "(.*)",?$`)
	// In older versions a column's or an index's comment stood in single quotes.
	oldComment    = regexp.MustCompile(`^(  .*? COMMENT )'(.*)'(,?)$`)
	partitionLine = regexp.MustCompile(`^(\(?PARTITION .+ VALUES .*|\(?PARTITION \S+ ?[,)]|\(\))$`)
)

// ParseDefinition takes a CREATE TABLE or CREATE DATABASE apart.
func ParseDefinition(text string) Definition {
	d := Definition{Properties: map[string]string{}}
	const opening = "\nPROPERTIES (\n"
	if at := strings.LastIndex(text, opening); at >= 0 {
		for line := range strings.SplitSeq(text[at+len(opening):], "\n") {
			if m := propertyLine.FindStringSubmatch(line); m != nil {
				d.Properties[m[1]] = m[2]
			}
		}
		text = text[:at]
	}
	d.Lines = strings.Split(text, "\n")[1:]
	return d
}

// Create renders the statement for a table of another name.
func (d Definition) Create(database, table string) string {
	return "CREATE TABLE " + Name(database, table) + " (\n" + strings.Join(d.Lines, "\n") + "\nPROPERTIES " + Properties(d.Properties)
}

// Shape returns the lines that describe columns, keys, indexes, comments and
// distribution. It leaves out partitions and rollups, which getMeta describes better.
func (d Definition) Shape() []string {
	var shape []string
	inRollups := false
	for _, line := range d.Lines {
		switch {
		case line == "ROLLUP (":
			inRollups = true
		case inRollups:
			inRollups = line != ")"
		case line != "" && !partitionLine.MatchString(line):
			shape = append(shape, oldComment.ReplaceAllString(line, `$1"$2"$3`))
		}
	}
	return shape
}

// HasInvertedIndex reports whether the table has an index that BEs keep in files of
// their own, named by the index's id.
func (d Definition) HasInvertedIndex() bool {
	return slices.ContainsFunc(d.Lines, func(line string) bool {
		return strings.HasPrefix(line, "  INDEX ") && (strings.Contains(line, "USING INVERTED") || strings.Contains(line, "USING ANN"))
	})
}

// HasAutoBuckets reports whether each cluster picks the bucket counts for itself.
func (d Definition) HasAutoBuckets() bool {
	return slices.ContainsFunc(d.Lines, func(line string) bool {
		return strings.HasPrefix(line, "DISTRIBUTED BY") && strings.HasSuffix(line, "BUCKETS AUTO")
	})
}

// BinlogEnabled reports whether the table's changes are logged.
func (d Definition) BinlogEnabled() bool { return d.Properties["binlog.enable"] == "true" }
