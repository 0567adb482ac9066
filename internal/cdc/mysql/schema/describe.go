package schema

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
)

// Describe reads a table's SHOW CREATE TABLE, taken in UTF-8 and under no sql_mode that bears on it.
// What it cannot read becomes the table's Problem. The seed makes the ID: it is the
// survey's position. Native leads back from the result.
func (s Scope) Describe(name, createTable, seed string) *source.Table {
	p := newParser(s.Server, Statement{Text: createTable, ExplicitTimestamps: true})
	p.expect("CREATE TABLE")
	p.tableName()
	pl := p.tableBody()
	t, err := &Table{}, p.err
	if err == nil {
		t, err = pl.apply(t, "")
	}
	if err != nil {
		t = &Table{Unreadable: err.Error()}
	}
	for i, c := range t.Columns {
		t.Columns[i].Masked = c.hasDoubtfulLabel()
	}
	return s.publish(t, digest("survey", seed, name), name).Source
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:8])
}

// publish gives a table its Source, after which it must not change. The Source that it
// has had so far decides between keys that would do equally well.
func (s Scope) publish(t *Table, id, name string) *Table {
	options := s.Spec.CDC.Of(name)
	out := &source.Table{ID: id, Name: name, Comment: t.Comment, Shadow: s.isShadow(name)}
	for _, c := range t.Columns {
		out.Columns = append(out.Columns, source.Column{
			ID: c.ID, Name: c.Name, Type: cmp.Or(c.dorisType(), source.Type{Kind: source.String}),
			Comment: c.Comment, Excluded: options.Excludes(c.Name),
		})
	}
	var keyProblem string
	out.Key, keyProblem = t.chooseKey(options)
	if !out.Shadow {
		out.Problem = cmp.Or(s.problem(t, options), keyProblem)
	}
	t.Source, out.Native = out, t.encode()
	return t
}

func (s Scope) problem(t *Table, options job.TableOptions) string {
	switch {
	case t.Unreadable != "":
		return fmt.Sprintf("its definition cannot be read: %s; exclude the table", t.Unreadable)
	case t.Versioned:
		return "it is system-versioned, so the log mixes its history with its rows; drop the versioning, or exclude the table"
	}
	for _, c := range t.Columns {
		switch {
		case options.Excludes(c.Name):
		case !c.Type.known():
			return fmt.Sprintf("column %s has the unknown type %s; add it to the table's exclude_columns", c.Name, c.Type)
		case c.Charset != "" && c.Charset != binary && s.Decodes != nil && !s.Decodes(c.Charset):
			return fmt.Sprintf("column %s has the unknown character set %s; convert it to utf8mb4, or add it to the table's exclude_columns", c.Name, c.Charset)
		}
	}
	return ""
}

func (t *Table) chooseKey(options job.TableOptions) (key []int, problem string) {
	excluded := func(i int) bool { return options.Excludes(t.Columns[i].Name) }
	t.Picked = false
	for _, name := range options.Key {
		if key = append(key, t.column(name)); t.column(name) < 0 {
			return nil, fmt.Sprintf("the job names %s as a key column, and the table has no such column; correct the table's key in the job", name)
		}
	}
	if i := t.index(primary); key == nil && i >= 0 {
		key = t.positions(t.Indexes[i])
	}
	if keys := t.candidates(); key == nil && len(keys) > 0 {
		key, t.Picked = keys[0], true
		if keys = slices.DeleteFunc(keys, func(k []int) bool { return slices.ContainsFunc(k, excluded) }); len(keys) > 0 {
			key = keys[max(0, slices.IndexFunc(keys, t.wasKey))]
		}
	}
	if key == nil {
		return nil, "it has no primary key, and no unique key of NOT NULL columns; add one, or name the table's key in the job"
	}
	if i := slices.IndexFunc(key, excluded); i >= 0 {
		return nil, fmt.Sprintf("key column %s is excluded; take it out of the table's exclude_columns, or name another key", t.Columns[key[i]].Name)
	}
	return key, ""
}

// wasKey reports whether the columns at those positions are the key of the table's Source.
func (t *Table) wasKey(key []int) bool {
	return t.Source != nil && slices.EqualFunc(key, t.Source.Key, func(i, was int) bool { return t.Columns[i].ID == t.Source.Columns[was].ID })
}
