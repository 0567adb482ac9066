package mysql

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/mysql/binlog"
	"github.com/dorisync/dorisync/internal/cdc/mysql/schema"
	"github.com/dorisync/dorisync/internal/cdc/mysql/value"
	"github.com/dorisync/dorisync/internal/cdc/source"
)

// binding joins a table map to the tracked definition, which alone has the signs, the
// character sets and the names.
type binding struct {
	event []byte
	// table is nil if its rows are skipped. If there is a refusal, they halt it.
	table   *schema.Table
	refusal string

	columns       []binlog.Column
	fields, key   []field
	before, after []binlog.Cell
}

// mapTable takes the table map that comes before each statement's rows.
func (r *reader) mapTable(e binlog.Event) error {
	if b := r.bindings[e.TableID()]; b != nil && bytes.Equal(b.event, e.Body) {
		return nil
	}
	logged, err := e.Table()
	if err != nil {
		return err
	}
	b, name := &binding{event: slices.Clone(e.Body)}, string(logged.Name)
	r.bindings[logged.ID] = b
	switch table := r.tracker.Lookup(string(logged.Database), name); {
	case table.Yields():
		b.table = table
		if err := b.bind(r.Server, logged); errors.Is(err, value.ErrOldFormat) {
			b.refusal = err.Error()
		} else if err != nil {
			r.lose(b, fmt.Errorf("the binlog does not match its known definition: %w", err))
		}
	case table == nil && r.owns(logged.Database) && r.Tracks(name) && !r.strangers[name]:
		r.strangers[name] = true
		r.alter(&source.Alteration{Unknown: true})
	}
	return nil
}

func (r *reader) lose(b *binding, why error) {
	lost := b.table
	r.strangers[lost.Source.Name], r.rows = true, binlog.Rows{}
	r.alter(r.tracker.Lose(lost, why.Error()))
	for _, other := range r.bindings {
		if other.table == lost {
			other.table = nil
		}
	}
}

func (b *binding) bind(server schema.Server, logged binlog.Table) (err error) {
	if b.columns, err = logged.Columns(); err != nil {
		return err
	}
	known := b.table.Columns
	if extra := len(b.columns) - len(known); extra < 0 || extra > b.table.Hidden() {
		return fmt.Errorf("it has %d columns, not %d", len(b.columns), len(known))
	}
	for i := range known {
		if err := b.bindColumn(server, i); err != nil {
			return fmt.Errorf("column %s: %w", known[i].Name, err)
		}
	}
	b.before, b.after = make([]binlog.Cell, len(b.columns)), make([]binlog.Cell, len(b.columns))
	return nil
}

func (b *binding) bindColumn(server schema.Server, i int) error {
	known, logged := &b.table.Columns[i], &b.columns[i]
	if logged.Name != "" && !strings.EqualFold(logged.Name, known.Name) {
		return fmt.Errorf("it is logged as %s", logged.Name)
	}
	if err := value.Agree(known, logged); err != nil || b.table.Source.Columns[i].Excluded {
		return err
	}
	encode, err := value.Logged(server, known, logged)
	if b.fields = append(b.fields, field{i, encode}); slices.Contains(b.table.Source.Key, i) {
		b.key = append(b.key, field{i, encode})
	}
	return err
}
