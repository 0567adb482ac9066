package doris

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	deleteSign = "__DORIS_DELETE_SIGN__"
	// sequenceField feeds the sequence column. No table can have a column with this prefix.
	sequenceField = "__doris_sync_sequence__"
	maxLoadTime   = 72 * time.Hour
)

func (c *Cluster) loadHeader(ctx context.Context, l Load) (map[string]string, error) {
	if strings.ContainsFunc(l.Label, unicode.IsControl) {
		return nil, c.rejected(l, "%q cannot be a label", l.Label)
	}
	header := map[string]string{
		"Expect": "100-continue", "label": l.Label, "format": "csv", "enclose": string(csvQuote), "escape": string(csvEscape),
		"strict_mode": "true", "max_filter_ratio": "0", "timezone": "UTC",
		"timeout":          strconv.Itoa(int((min(l.Timeout, maxLoadTime) + time.Second - 1) / time.Second)),
		"two_phase_commit": strconv.FormatBool(!l.OnePhase), "partial_columns": strconv.FormatBool(l.Partial),
	}
	named, all, err := c.loadColumns(ctx, l)
	if err != nil {
		return nil, err
	}
	var columns []string
	switch odd := slices.IndexFunc(named, unspeakable); {
	case odd < 0:
		columns = append(columns, Names(named), deleteSign)
	case slices.Equal(named, all):
		header["hidden_columns"], header["partial_columns"] = deleteSign, "false" // the fields then go by position
	default:
		return nil, c.rejected(l, "Doris cannot be told the name of column %q in a load of only some columns; rename or exclude it", named[odd])
	}
	if l.Sequence != "" {
		n, ok := new(big.Int).SetString(l.Sequence, 10)
		if !ok || n.Sign() < 0 || n.BitLen() > 127 {
			return nil, c.rejected(l, "the sequence %q is no LARGEINT from 0 up", l.Sequence)
		}
		columns = append(columns, sequenceField+"="+n.String())
		header["function_column.sequence_col"] = sequenceField
	}
	if columns != nil {
		header["columns"] = strings.Join(columns, ", ")
	}
	return header, nil
}

// unspeakable reports whether a column cannot be named in a header. HTTP has no way to
// carry a line end, and Doris takes a name with a dot for that of another column.
func unspeakable(name string) bool {
	return strings.ContainsFunc(name, func(r rune) bool { return r == '.' || r < ' ' && r != '\t' || r == 0x7f })
}

// loadColumns returns a load's columns as the table spells them, and all of the table's.
// Doris itself would drop the values of a column that it lacks, and report success.
func (c *Cluster) loadColumns(ctx context.Context, l Load) (named, all []string, err error) {
	results, err := c.queryFresh(ctx, "SHOW COLUMNS FROM "+Name(l.Database, l.Table))
	if e, ok := errors.AsType[*Error](err); ok && errors.Is(err, ErrNoDatabase) {
		return nil, nil, e.also(ErrNoTable)
	} else if err != nil {
		return nil, nil, err
	}
	spelling := map[string]string{}
	for _, r := range visible(results[0]) {
		all = append(all, r["Field"])
		spelling[strings.ToLower(r["Field"])] = r["Field"]
	}
	for _, column := range l.Columns {
		name, ok := spelling[strings.ToLower(column)]
		if !ok {
			return nil, nil, c.rejected(l, "the table has no column %s", Name(column))
		}
		named = append(named, name)
	}
	if len(named) == 0 {
		return nil, nil, c.rejected(l, "it names no columns")
	}
	return named, all, nil
}

func (c *Cluster) rejected(l Load, format string, args ...any) error {
	return &Error{Hop: c.config.Role + " cluster", Op: l.op(), Message: fmt.Sprintf(format, args...), kinds: []error{ErrRejected}}
}
