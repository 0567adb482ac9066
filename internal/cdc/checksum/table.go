// Package checksum compares the rows of a source's table with those in Doris while both are written.
//
// Each server spells every value in one agreed way, hashes each row, and adds the hashes up in
// buckets, by a hash of the key. So no row leaves its server, and neither has to sort as the other
// does. Buckets that differ are narrowed down to keys, and those are watched until the job has
// either mended them or is proved to have nothing on its way for them.
package checksum

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/plan"
	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// Sides reaches a table's two servers, and the job between them.
type Sides interface {
	// Source sees all that Target had shown before the last call of Settled.
	Source(context.Context, source.Query) ([][]string, error)
	Target(context.Context, source.Query) ([][]string, error)
	// CatchUp returns once Doris has all that the source has shown so far. If it has to wait
	// for that, it calls meanwhile again and again, unless that is nil.
	CatchUp(ctx context.Context, meanwhile func() error) error
	// Settled reports whether what Target has shown consists of whole transactions.
	Settled(context.Context) (bool, error)
}

// Config describes a table.
type Config struct {
	Dialect Dialect
	Source  *source.Table
	Terms   []source.Term
	Held    plan.Held
	// Policy is empty if the job has met no value in the table that Doris cannot hold.
	Policy         job.UnfitPolicy
	MaxStringBytes int
}

// Table is the SQL for a table's two sides.
type Table struct {
	// Opaque names the columns that cannot be compared.
	Opaque []string

	source, target side
	keyNames       []string
	// numbered says that the key starts with an integer, which both sides sort alike.
	numbered bool
	finds    func(text string) bool
}

// A side has a table's expressions for one server.
type side struct {
	Dialect
	key, values []string // in their agreed spelling
	shown       []string // the key, for people
	lead        string   // its first column
	// One of skipped holds for a row that the job leaves out, and one of doubt for a row that it may
	// have changed in a way that no expression here repeats.
	skipped, doubt []string
}

// New fails for a key that cannot be compared.
func New(config Config) (*Table, error) {
	t := &Table{source: side{Dialect: config.Dialect}, target: side{Dialect: dorisSQL}}
	for _, i := range config.Source.Key {
		c, term := config.column(i), config.Terms[i]
		if c == nil || term.Text == "" {
			return nil, fmt.Errorf("its key column %s cannot be compared", config.Source.Columns[i].Name)
		}
		if t.keyNames == nil {
			t.numbered, t.finds = c.For.IsInteger() && c.Type.IsInteger(), term.Finds
			t.source.lead, t.target.lead = term.Name, doris.Name(c.Name)
		}
		from, to := t.spell(config, c, term)
		t.keyNames = append(t.keyNames, config.Source.Columns[i].Name)
		t.source.key, t.source.shown = append(t.source.key, from), append(t.source.shown, term.Text)
		t.target.key, t.target.shown = append(t.target.key, to), append(t.target.shown, printed(c))
	}
	for i, term := range config.Terms {
		switch c := config.column(i); {
		case c == nil || c.Key:
		case term.Text == "":
			t.Opaque = append(t.Opaque, config.Source.Columns[i].Name)
			if config.Policy == job.UnfitSkip {
				t.source.doubt = append(t.source.doubt, "TRUE")
			}
		default:
			from, to := t.spell(config, c, term)
			t.source.values, t.target.values = append(t.source.values, from), append(t.target.values, to)
		}
	}
	return t, nil
}

// column returns the one that a column of the source feeds, or nil.
func (config Config) column(index int) *plan.Column {
	from := config.Source.Columns[index]
	if i := slices.IndexFunc(config.Held.Columns, func(c plan.Column) bool { return c.ID == from.ID }); i >= 0 && !from.Excluded {
		return &config.Held.Columns[i]
	}
	return nil
}

// printed is the text of a column in Doris.
func printed(c *plan.Column) string {
	name := doris.Name(c.Name)
	switch {
	case c.Type.IsText():
		return name
	case c.Type.Kind == source.Boolean:
		name = fmt.Sprintf(dorisSQL.integer, name)
	}
	return fmt.Sprintf(dorisSQL.text, name)
}

// spell returns a column's agreed spelling on the source, and in Doris.
func (t *Table) spell(config Config, c *plan.Column, term source.Term) (from, to string) {
	d := config.Dialect
	if term.Double != "" {
		to = doris.Name(c.Name)
		if c.Type.IsText() {
			to = "CAST(" + to + " AS " + string(c.For.Kind) + ")"
		}
		return d.float(term.Double), dorisSQL.float("CAST(" + to + " AS DOUBLE)")
	}
	from, to = t.fit(config, c, term), printed(c)
	switch more := c.Type.Scale - c.For.Scale; {
	case c.Type.IsText():
		return fmt.Sprintf(d.hash, from), fmt.Sprintf(dorisSQL.hash, to)
	case c.Type.Kind == source.Date || c.Type.Kind == source.DateTime:
		return d.moment(from), dorisSQL.moment(to)
	case more > 0 && c.For.Scale == 0:
		from = d.concat(from, "'."+strings.Repeat("0", more)+"'")
	case more > 0:
		from = d.concat(from, "'"+strings.Repeat("0", more)+"'")
	}
	return from, to
}

// fit returns a value's text as the table's policy leaves it, and notes the rows that this leaves
// out or in doubt.
func (t *Table) fit(config Config, c *plan.Column, term source.Term) string {
	if config.Policy == "" {
		return term.Text
	}
	unfit, s := term.Unfit, &t.source
	if c.Type.IsText() {
		limit := c.Type.Size
		if c.Type.Kind == source.String {
			limit = config.MaxStringBytes
		}
		unfit = fmt.Sprintf(s.bytes+" > %d", term.Text, limit)
	}
	if c.Key {
		unfit = anyOf(unfit, term.Name+" IS NULL")
	}
	s.doubt = append(s.doubt, term.Doubt)
	switch {
	case unfit == "":
	case config.Policy == job.UnfitSkip:
		s.skipped = append(s.skipped, unfit)
	case config.Policy == job.UnfitNull && !c.Key:
		return "CASE WHEN " + unfit + " THEN NULL ELSE " + term.Text + " END"
	case config.Policy == job.UnfitClamp && !c.Key && !c.Type.IsText():
		return "CASE WHEN " + unfit + " THEN " + term.Nearest(c.Type.Latest()) + " ELSE " + term.Text + " END"
	default:
		s.doubt = append(s.doubt, unfit)
	}
	return term.Text
}
