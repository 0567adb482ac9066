package job

import (
	"log/slog"
	"strings"
	"testing"
)

func TestAnEventThatNeedsTheOperatorIsLoggedAsAWarning(t *testing.T) {
	for kind, want := range map[string]string{"error": "WARN", "foreign_change": "WARN", "halted": "WARN", "copied": "INFO"} {
		var out strings.Builder
		Event{Kind: kind}.Log(t.Context(), slog.New(slog.NewTextHandler(&out, nil)))
		if !strings.Contains(out.String(), "level="+want) {
			t.Errorf("%s: %s", kind, &out)
		}
	}
}
