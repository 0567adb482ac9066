package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/wire"
)

const rollupTrait = "ROLLUP "

// traits lists what has to be equal in a table and its copy, apart from partitions: a
// line for each column, index, key, rollup and replicated property.
func traits(d doris.Definition, rollups []string) []string {
	var lines []string
	for _, line := range d.Shape() {
		lines = append(lines, strings.TrimSuffix(strings.TrimSpace(line), ","))
	}
	for key, value := range d.Properties {
		base := baseKey(key)
		if slices.Contains(withheld, base) || slices.Contains(placement, base) || key == DynamicEnable || strings.HasPrefix(key, "binlog.") {
			continue
		}
		if key == "bloom_filter_columns" { // a set, in no fixed order
			value = strings.Join(slices.Sorted(strings.SplitSeq(strings.ReplaceAll(value, " ", ""), ",")), ",")
		}
		lines = append(lines, key+" = "+value)
	}
	for _, name := range rollups {
		lines = append(lines, rollupTrait+name)
	}
	slices.Sort(lines)
	return lines
}

// Traits is traits for a table that has been read whole.
func (o Observed) Traits() []string { return traits(o.Definition, rollups(o.Meta)) }

// differences lists the traits that only one side has.
func differences(a, b []string) (only []string) {
	for _, sides := range [][2][]string{{a, b}, {b, a}} {
		for _, trait := range sides[0] {
			if _, found := slices.BinarySearch(sides[1], trait); !found {
				only = append(only, trait)
			}
		}
	}
	return only
}

func withoutRollups(traits []string) []string {
	return slices.DeleteFunc(slices.Clone(traits), func(trait string) bool { return strings.HasPrefix(trait, rollupTrait) })
}

// fingerprint also depends on the order of the columns.
func fingerprint(d doris.Definition) string { return digest(append(d.Shape(), traits(d, nil)...)) }

func digest(lines []string) string {
	sum := sha256.Sum256([]byte(strings.Join(lines, "\n")))
	return hex.EncodeToString(sum[:12])
}

// rollups names a table's indexes, but for the base index and shadow ones.
func rollups(t *wire.TableMeta) (names []string) {
	for i, index := range first(t.Partitions).Indexes {
		if i > 0 && !strings.HasPrefix(index.Name, "__doris_shadow_") {
			names = append(names, index.Name)
		}
	}
	slices.Sort(names)
	return names
}
