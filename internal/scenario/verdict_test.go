package scenario

import (
	"errors"
	"strings"
	"sync"
	"testing"
)

// A runner that cannot fail proves nothing. Each of these scripts is wrong in one way.
func TestWrongScriptsFail(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a dozen daemons")
	}
	rig := openRig(t, must(ConfigFromEnv())(t))
	var wg sync.WaitGroup
	defer wg.Wait()
	slots := make(chan struct{}, *atOnce)
	for _, tc := range []struct{ lines, last, want string }{
		{"", "expect rows x 3", "saw 2"},
		{"", "expect not rows x 2", "saw 2"},
		{"", "expect not definition y colocate", "no such table"},
		{"", "fails 'any' load x", "it succeeded"},
		{"pause\nload x", "", "missing rows (1)"},
		{"pause\nALTER TABLE x MODIFY COMMENT 'c'", "", "definition: missing lines"},
		{"pause\ntable y on-target", "", "table y: only on the target"},
		{"pause\ntable __dorisync_stage_1 on-target", "", "staging tables are left"},
		{"freeze\nload x\nexpect rows x 3\nexpect lag 0\npause", "", "frozen tables have changed"},
		{"fault target NOTHING drop", "", "has fired 0 times"},
		{"fullsync\nexpect copies full=2\nsync\npause", "", "made 2 full"},
		{"fault target commitTxn answer INTERNAL_ERROR forever\nload x\nexpect health stalled", "", "the job is stalled"},
	} {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			t.Run(tc.want, func(t *testing.T) {
				script := must(Parse("wrong", "table x\nload x 2\nstart\n"+tc.lines+"\npatience 100ms\n"+tc.last))(t)
				err := rig.Run(t.Context(), must(script.Cases())(t)[0])
				if _, ok := errors.AsType[*Failure](err); !ok || !strings.Contains(err.Error(), tc.want) {
					t.Errorf("got %v from\n%s", err, script)
				}
			})
		})
	}
}
