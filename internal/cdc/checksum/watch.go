package checksum

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/job"
)

// A key that differs is a suspect, and is watched in rounds: the job passes the source's head,
// Doris is read, and then the source again. A suspect is cleared once Doris shows any version of
// the row that the source has shown. It is wrong if neither side has moved for several rounds,
// since any write that could explain the difference has arrived by then. One round would do, but
// for a row that changes and changes back between two looks.
const (
	quietRounds = 3
	mostRounds  = 12
	// mostVersions bounds what is remembered of a row.
	mostVersions = 256
	mostRestless = 5
)

type suspect struct {
	key      []string
	from, to tally
	versions map[sum]bool // that the source has shown
	quiet    int          // rounds
}

type suspects map[int64]*suspect

// watch decides on the keys of a selection. from and to are how they were found.
func (c *comparison) watch(ctx context.Context, in selection, from, to tallies) error {
	all := suspects{}
	for _, bucket := range in.buckets {
		s := &suspect{key: from[bucket].key, from: from[bucket], to: to[bucket], versions: map[sum]bool{from[bucket].sum: true}}
		if all[bucket] = s; s.key == nil {
			s.key = to[bucket].key
		}
		if s.from.doubt {
			c.Doubtful = true
			delete(all, bucket)
		}
	}
	for round := 0; round < mostRounds && len(all) > 0 && c.Wrong == nil; round++ {
		in.buckets, in.leads = slices.Sorted(maps.Keys(all)), c.leads(all)
		if err := c.round(ctx, in, all); err != nil {
			return err
		}
		c.judge(all)
	}
	if c.Wrong != nil {
		c.More = len(all) > 0
		slices.SortFunc(c.Wrong, func(a, b job.Sample) int { return strings.Compare(a.Key, b.Key) })
		return nil
	}
	for _, s := range all {
		if len(c.Restless) < mostRestless {
			c.Restless = append(c.Restless, c.name(s.key))
		}
	}
	return nil
}

func (c *comparison) round(ctx context.Context, in selection, all suspects) error {
	look := func() error {
		now, err := c.from.tally(ctx, in, everyKey)
		if err == nil {
			all.seeSource(now)
		}
		return err
	}
	// Doris will stop at one of a busy row's many versions, so as many are seen as can be.
	var meanwhile func() error
	for _, s := range all {
		if s.quiet++; len(s.versions) > 1 {
			meanwhile = look
		}
	}
	if err := c.sides.CatchUp(ctx, meanwhile); err != nil {
		return err
	}
	now, err := c.to.tally(ctx, in, everyKey)
	if err != nil {
		return err
	}
	settled, err := c.sides.Settled(ctx)
	if err != nil {
		return err
	}
	for bucket, s := range all {
		if !settled || now[bucket].sum != s.to.sum {
			s.to, s.quiet = now[bucket], 0
		}
	}
	return look()
}

func (all suspects) seeSource(now tallies) {
	for bucket, s := range all {
		if now[bucket].sum == s.from.sum {
			continue
		}
		if s.from, s.quiet = now[bucket], 0; len(s.versions) == mostVersions {
			clear(s.versions)
		}
		s.versions[s.from.sum] = true
	}
}

func (c *comparison) judge(all suspects) {
	for bucket, s := range all {
		switch {
		case s.versions[s.to.sum]:
		case s.from.doubt:
			c.Doubtful = true
		case s.quiet >= quietRounds:
			c.Wrong = append(c.Wrong, job.Sample{Key: c.name(s.key), Problem: s.problem()})
		default:
			continue
		}
		delete(all, bucket)
	}
}

func (s *suspect) problem() string {
	switch {
	case s.to.rows > 1:
		return job.RowDoubled
	case s.to.rows < s.from.rows:
		return job.RowMissing
	case s.from.rows == 0:
		return job.RowExtra
	}
	return job.RowChanged
}

var (
	integerPattern = regexp.MustCompile(`^-?\d+$`)
	// plainPattern is text that needs no escape on any server, and that each character set has.
	plainPattern = regexp.MustCompile(`^[\w.:/+=@-]+$`)
)

// leads returns none unless each suspect has one.
func (t *Table) leads(all suspects) (literals []string) {
	for _, s := range all {
		switch text := s.key[0]; {
		case t.numbered && integerPattern.MatchString(text):
			literals = append(literals, text)
		case t.finds != nil && plainPattern.MatchString(text) && t.finds(text):
			literals = append(literals, "'"+text+"'")
		default:
			return nil
		}
	}
	slices.Sort(literals)
	return slices.Compact(literals)
}

// name is enough of a key to find its row by.
func (t *Table) name(key []string) string {
	const longest = 80
	parts := make([]string, len(key))
	for i, text := range key {
		if len(text) > longest {
			text = strconv.Quote(strings.ToValidUTF8(text[:longest], "")) + "..."
		} else if !plainPattern.MatchString(text) {
			text = strconv.Quote(text)
		}
		parts[i] = t.keyNames[i] + "=" + text
	}
	return strings.Join(parts, ", ")
}
