package cli

import (
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"time"
)

// reportLeakedGoroutines logs the goroutines of ours that outlive the daemon. In one that runs for
// months they would have piled up, and this is the one moment when that is certain.
func reportLeakedGoroutines(log *slog.Logger) {
	const patience = 3 * time.Second
	buffer := make([]byte, 1<<20)
	for started := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		others := strings.Split(string(buffer[:runtime.Stack(buffer, true)]), "\n\n")[1:]
		left := slices.DeleteFunc(others, func(stack string) bool {
			return !strings.Contains(stack, "dorisync/internal/") && !strings.Contains(stack, "database/sql.")
		})
		if len(left) == 0 {
			return
		} else if time.Since(started) > patience {
			log.Warn("goroutines are left after shutdown; please report this", "count", len(left), "stacks", strings.Join(left, "\n\n"))
			return
		}
	}
}
