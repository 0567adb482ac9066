// Package testalloc holds a decoder's memory to the size of its input.
package testalloc

import (
	"runtime/metrics"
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

func allocated() int {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}
