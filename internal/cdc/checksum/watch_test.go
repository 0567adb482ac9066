package checksum

import (
	"context"
	"fmt"
	"testing"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
)

// A story has one row, whose version on each side depends on how often the job has caught up.
type story struct {
	source, target func(round int) int
	torn           bool
	round          int
}

func answer(version int) ([][]string, error) {
	return [][]string{{"1", "1", fmt.Sprint(version), "0", "7"}}, nil
}

func (s *story) Source(context.Context, source.Query) ([][]string, error) {
	return answer(s.source(s.round))
}
func (s *story) Target(context.Context, source.Query) ([][]string, error) {
	return answer(s.target(s.round))
}
func (s *story) Settled(context.Context) (bool, error) { return !s.torn, nil }

func (s *story) CatchUp(context.Context, func() error) error {
	s.round++
	return nil
}

// versions stays at the last.
func versions(list ...int) func(int) int {
	return func(round int) int { return list[min(round, len(list)-1)] }
}

func TestAKeyIsWrongOnlyIfNoWriteExplainsIt(t *testing.T) {
	const equal, wrong, restless = "[] []", "[{id=7 changed}] []", "[] [id=7]"
	for name, c := range map[string]struct {
		story
		want string
	}{
		"behind":             {story{source: versions(2), target: versions(1, 2)}, equal},
		"always a step back": {story{source: func(n int) int { return n + 1 }, target: func(n int) int { return n }}, equal},
		"changed and back":   {story{source: versions(1), target: versions(2, 2, 2, 2, 1)}, equal},
		"lost":               {story{source: versions(2), target: versions(1)}, wrong},
		"wrong once at rest": {story{source: versions(1, 2, 3, 4, 5), target: versions(9)}, wrong},
		"never caught":       {story{source: func(n int) int { return 2 * n }, target: func(n int) int { return 2*n + 1 }}, restless},
		"moving in Doris":    {story{source: versions(0), target: func(n int) int { return n + 1 }}, restless},
		"amid a transaction": {story{source: versions(1), target: versions(2), torn: true}, restless},
	} {
		one := side{Dialect: MySQL, key: []string{"id"}, shown: []string{"id"}}
		table := &Table{source: one, target: one, keyNames: []string{"id"}}
		result, err := table.Compare(t.Context(), &c.story, Part{}, job.DepthChecksums)
		if got := fmt.Sprint(result.Wrong, result.Restless); err != nil || got != c.want {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, c.want)
		}
	}
}

func TestCutsAreRound(t *testing.T) {
	for _, c := range [][3]string{
		{"1", "1000", "512"}, {"7", "8", "8"}, {"-5", "0", "0"}, {"-100", "-3", "-64"}, {"3", "3", "<nil>"}, {"", "", "<nil>"},
		{"1", "18446744073709551615", "9223372036854775808"},
	} {
		if got := between(c[0], c[1]).String(); got != c[2] {
			t.Errorf("between %q and %q: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}
