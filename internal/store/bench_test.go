package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/job"
)

// BenchmarkStore measures a load's checkpoint, and an idle node's poll, among 1,000 jobs.
func BenchmarkStore(b *testing.B) {
	for _, kind := range kinds {
		b.Run(kind, func(b *testing.B) {
			location, _ := newLocation(b, kind)
			f := &fixture{t: b, Store: mustOpen(b, location)}
			for i := range 1000 {
				f.job = f.create(fmt.Sprint(i))
			}
			change := Change{Items: map[string]any{"progress": strings.Repeat("p", 500), "intent": nil}}
			b.Run("save", func(b *testing.B) {
				for n := 0; b.Loop(); n++ {
					change.Items["partition/1"] = n
					must(b, f.Save(b.Context(), f.job, change))
				}
			})
			must(b, f.Join(b.Context(), job.Node{Name: "a"}, 0, true))
			b.Run("poll", func(b *testing.B) {
				for b.Loop() {
					must(b, errOf(f.Survey(b.Context())))
				}
			})
		})
	}
}
