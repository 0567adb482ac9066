// Package testalloc holds a decoder's memory to the size of its input.
package testalloc

import (
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"testing"
)

// slack covers a decoder's fixed buffers, and the runtime's counting of small objects in spans.
const slack = 4 << 20

// Within fails the test if work allocates more than limit bytes, and some slack. It counts the
// whole process, so no other test may run meanwhile; none does beside a fuzz test.
func Within(t testing.TB, limit int, work func()) {
	t.Helper()
	before := allocated()
	work()
	if took := allocated() - before; took > limit+slack {
		t.Fatalf("%d bytes were allocated, where the input is good for %d", took, limit)
	}
}

// None fails the test if work allocates, once it has run before. Under the race detector, which
// has the compiler allocate where it otherwise does not, it only runs work.
func None(t testing.TB, work func()) {
	t.Helper()
	info, ok := debug.ReadBuildInfo()
	racing := ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	if n := testing.AllocsPerRun(100, work); n > 0 && !racing {
		t.Errorf("%v allocations in each run, where none is needed", n)
	}
}

func allocated() int {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}
