// Package scenario runs replication scenarios: short scripts of source statements, faults and
// expectations, against the real daemon in a process of its own. docs/testing.md has the language.
//
// Parse turns text into a Script, Script.Cases unfolds it into one Case for each kind of job and
// each combination of values, and Rig.Run plays a Case and gives the verdict.
package scenario

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/dbserver"
)

// Script is a scenario. Lines can be added or removed freely: Cases checks them.
type Script struct {
	Name  string
	Lines []Line
}

// Line is a statement or a command, with its continuation lines joined to it.
type Line struct {
	Number int
	Text   string
}

// Parse splits a scenario into lines, and checks that each of its cases makes sense.
func Parse(name, text string) (*Script, error) {
	s := &Script{Name: name}
	for i, line := range strings.Split(text, "\n") {
		switch trimmed := strings.TrimSpace(line); {
		case trimmed == "" || trimmed[0] == '#':
		case line[0] != trimmed[0] && len(s.Lines) > 0:
			s.Lines[len(s.Lines)-1].Text += " " + trimmed
		default:
			s.Lines = append(s.Lines, Line{i + 1, trimmed})
		}
	}
	_, err := s.Cases()
	return s, err
}

// String returns text that Parse reads back.
func (s *Script) String() string {
	var b strings.Builder
	for _, line := range s.Lines {
		b.WriteString(line.Text + "\n")
	}
	return b.String()
}

// A kind is a way to set up the job of a scenario.
type kind struct {
	table, renamed           bool
	oneCluster, sameDatabase bool
	server                   dbserver.Kind // that is the source, in place of a cluster
	tags                     []string      // the conditions that hold, beside the kind's name
}

var kinds = map[string]kind{
	"database": {},
	"table":    {table: true},
	"renamed":  {table: true, renamed: true},
	"local":    {oneCluster: true, tags: []string{"database"}},
	"sibling":  {table: true, renamed: true, oneCluster: true, sameDatabase: true, tags: []string{"renamed"}},
	"mysql":    {server: dbserver.MySQL, tags: []string{"binlog"}},
	"mariadb":  {server: dbserver.MariaDB, tags: []string{"binlog"}},
	"postgres": {server: dbserver.Postgres},
}

// Case is one run of a script.
type Case struct {
	Name  string // the script's, then the kind of job, then the values that were chosen
	Quick bool   // part of the short suite

	kind   kind
	tags   []string
	values map[string]string
	lines  []Line
}

// Cases unfolds the script's "jobs", "each" and "repeat" lines.
func (s *Script) Cases() ([]Case, error) {
	var h header
	body, err := h.take(s.Lines)
	if err == nil {
		body, err = unroll(body)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Name, err)
	}
	cases := h.cases(s.Name, body)
	known := slices.Concat(slices.Collect(maps.Keys(kinds)), rigTags)
	for _, c := range cases {
		known = append(known, c.tags...)
	}
	for _, c := range cases {
		if err := c.check(known); err != nil {
			return nil, fmt.Errorf("%s: %w", s.Name, err)
		}
	}
	return cases, nil
}

// A header is the lines that multiply a script into cases.
type header struct {
	jobs  []string
	each  [][]string // a variable's name, then its values
	quick bool
}

func (h *header) take(lines []Line) (body []Line, err error) {
	for _, line := range lines {
		word, rest, _ := strings.Cut(line.Text, " ")
		a := newArgs(rest)
		switch word {
		case "quick":
			h.quick = true
		case "jobs":
			for h.jobs = nil; a.more(); {
				h.jobs = append(h.jobs, a.oneOf(slices.Sorted(maps.Keys(kinds))...))
			}
		case "each":
			h.each = append(h.each, append([]string{a.word("a variable"), a.word("a value")}, a.rest()...))
		default:
			body = append(body, line)
			continue
		}
		if err := a.done(); err != nil {
			return nil, line.fail(err)
		}
	}
	if len(h.jobs) == 0 {
		h.jobs = []string{"database"}
	}
	return body, nil
}

func (h *header) cases(name string, body []Line) []Case {
	var cases []Case
	for _, job := range h.jobs {
		tags := append([]string{job}, kinds[job].tags...)
		cases = append(cases, Case{Name: name + "/" + job, kind: kinds[job], tags: tags, values: map[string]string{}, lines: body})
	}
	for _, each := range h.each {
		var product []Case
		for _, base := range cases {
			for _, value := range each[1:] {
				c := base
				c.Name += "/" + strings.Trim(notWord.ReplaceAllString(value, "-"), "-")
				c.tags, c.values = append(slices.Clone(c.tags), value), maps.Clone(c.values)
				c.values[each[0]] = value
				product = append(product, c)
			}
		}
		cases = product
	}
	cases[0].Quick = h.quick
	return cases
}

// unroll writes out each block between "repeat N" and "end", with $i counting from 1.
func unroll(lines []Line) ([]Line, error) {
	var out []Line
	for i := 0; i < len(lines); i++ {
		count, ok := strings.CutPrefix(lines[i].Text, "repeat ")
		if !ok {
			out = append(out, lines[i])
			continue
		}
		n, err := strconv.Atoi(count)
		length := slices.IndexFunc(lines[i:], func(l Line) bool { return l.Text == "end" })
		if err != nil || n < 1 || n > 1000 || length < 0 {
			return nil, lines[i].fail(errors.New(`want a count from 1 to 1000, and a later line "end"`))
		}
		for round := range n {
			for _, line := range lines[i+1 : i+length] {
				out = append(out, Line{line.Number, substitute(line.Text, map[string]string{"i": strconv.Itoa(round + 1)})})
			}
		}
		i += length
	}
	return out, nil
}

var (
	notWord   = regexp.MustCompile(`[^\pL\pN_]+`)
	variable  = regexp.MustCompile(`\$[a-z]+`)
	condition = regexp.MustCompile(`^\[(!?)([^]]+)\] +`)
)

func substitute(text string, values map[string]string) string {
	return variable.ReplaceAllStringFunc(text, func(name string) string {
		if value, ok := values[name[1:]]; ok {
			return value
		}
		return name
	})
}

// conditions splits "[a] [!b] text" into the tags it tests, whether they all hold, and the text.
func conditions(line string, tags []string) (tested []string, hold bool, text string) {
	hold = true
	for m := condition.FindStringSubmatch(line); m != nil; m = condition.FindStringSubmatch(line) {
		tested, line = append(tested, m[2]), line[len(m[0]):]
		hold = hold && slices.Contains(tags, m[2]) == (m[1] == "")
	}
	return tested, hold, line
}

// check compiles every line, also those that a condition leaves out.
func (c Case) check(known []string) error {
	p := plan{cdc: c.kind.server != ""}
	for _, line := range c.lines {
		tested, _, text := conditions(line.Text, nil)
		for _, tag := range tested {
			if !slices.Contains(known, tag) {
				return line.fail(fmt.Errorf("%q is neither a kind of job, a value of an each line, nor one of %v", tag, rigTags))
			}
		}
		if _, err := p.compile(substitute(text, c.values)); err != nil {
			return line.fail(err)
		}
	}
	if !p.createsJob {
		return errors.New("no line creates a job: add start or create")
	}
	return nil
}

// plan compiles the lines that apply on a rig with these tags. values adds to the case's own.
func (c Case) plan(rigTags []string, values map[string]string) (*plan, error) {
	p := &plan{cdc: c.kind.server != ""}
	for _, line := range c.lines {
		_, hold, text := conditions(line.Text, slices.Concat(c.tags, rigTags))
		if !hold {
			continue
		}
		line.Text = substitute(substitute(text, c.values), values)
		do, err := p.compile(line.Text)
		if err != nil {
			return nil, line.fail(err)
		}
		if do != nil {
			p.steps = append(p.steps, step{line, do})
		}
	}
	return p, nil
}

func (l Line) fail(err error) error { return fmt.Errorf("line %d: %s: %w", l.Number, l.Text, err) }
