package doris

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Digest is how the rows of a table are hashed inside Doris.
type Digest struct {
	// Columns are the visible ones, in order.
	Columns []string
	// Fickle names the columns whose text can differ where their values do not. They have a sum
	// of their own, which proves something only when it agrees. Opaque ones are left out.
	Fickle, Opaque []string

	keys         []string
	firm, fickle []string // expressions of text
}

var (
	plainKinds = strings.Fields(`BOOLEAN TINYINT SMALLINT INT BIGINT LARGEINT DECIMAL DATE DATETIME TIMESTAMPTZ
		CHAR VARCHAR STRING IPV4 IPV6`)
	composedKinds = []string{"ARRAY", "MAP", "STRUCT", "JSON"}
)

// Digest works out a table's. mixed is for a comparison with another release line of Doris,
// which may print floats and nested values in another way.
func (c *Cluster) Digest(ctx context.Context, database, table string, mixed bool) (Digest, error) {
	rows, err := c.query(ctx, "SHOW COLUMNS FROM "+Name(database, table))
	var d Digest
	for _, r := range visible(rows) {
		d.add(columnInfo(r), strings.Contains(r["Extra"], "SUM"), mixed)
	}
	return d, err
}

func (d *Digest) add(column ColumnInfo, summed, mixed bool) {
	name := Name(column.Name)
	if d.Columns = append(d.Columns, column.Name); column.Key {
		d.keys = append(d.keys, column.Name)
	}
	enter := func(fickle bool, texts ...string) {
		if fickle {
			d.Fickle, d.fickle = append(d.Fickle, column.Name), append(d.fickle, texts...)
		} else {
			d.firm = append(d.firm, texts...)
		}
	}
	switch kind, _, _ := strings.Cut(column.Kind, "<"); {
	case slices.Contains(plainKinds, kind):
		enter(false, asText(name))
	case slices.Contains(composedKinds, kind):
		enter(mixed, asText(name))
	case kind == "FLOAT" || kind == "DOUBLE":
		// Doris prints too few digits to tell neighbours apart, so what they lose is hashed too.
		// A sum of floats depends on the order in which compaction has added them up.
		wide := "CAST(" + name + " AS DOUBLE)"
		enter(mixed || summed, asText(wide), asText(wide+" - CAST("+asText(wide)+" AS DOUBLE)"))
	case kind == "BITMAP":
		enter(false, "bitmap_to_string("+name+")")
	case kind == "HLL": // a small one is stored as a set, in no fixed order
		enter(false, asText("hll_cardinality("+name+")"))
		enter(true, "hll_to_base64("+name+")")
	case kind == "VARIANT": // compaction changes the types of its parts
		enter(true, asText(name))
	default:
		d.Opaque = append(d.Opaque, fmt.Sprintf("%s (%s)", column.Name, kind))
	}
}

func asText(expr string) string { return "CAST(" + expr + " AS STRING)" }

// framed joins texts so that no two lists of them give the same: each has its length in front,
// and NULL has none.
func framed(texts []string) string {
	fields := []string{"''"}
	for _, text := range texts {
		fields = append(fields, "ifnull(concat("+asText("length("+text+")")+", ':', "+text+"), 'N')")
	}
	return "concat(" + strings.Join(fields, ", ") + ")"
}

// keyText renders a row's key for people. A table without one is known by its whole rows.
func (d Digest) keyText() string {
	if d.keys == nil {
		return framed(d.firm)
	}
	var parts []string
	separator := ""
	for _, key := range d.keys {
		parts, separator = append(parts, Escaped(separator+key+"="), "ifnull("+asText(Name(key))+", 'NULL')"), ", "
	}
	return "concat(" + strings.Join(parts, ", ") + ")"
}
