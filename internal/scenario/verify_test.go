package scenario

import (
	"flag"
	"fmt"
	"testing"
)

var verifies = flag.Int("verifies", 0, "run that many verifies under five loads a second")

// TestVerifiesUnderLoad wants no false alarm, and the busy partition verified 95 times in 100.
func TestVerifiesUnderLoad(t *testing.T) {
	if *verifies == 0 {
		t.Skip("give -args -verifies=100; the scenario verify/under-load runs a few")
	}
	script := must(Parse("verifies", fmt.Sprintf(
		"source backends=3\ntarget backends=3\ntable x unique partitions=2 replicas=3\nload x p1 p2\nstart\nverifies %d x equal=>=%d\n",
		*verifies, (*verifies*95+99)/100)))(t)
	report(t, openRig(t, must(ConfigFromEnv())(t)).Run(t.Context(), must(script.Cases())(t)[0]))
}
