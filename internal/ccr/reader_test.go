package ccr

import (
	"testing"

	"github.com/dorisync/dorisync/internal/ccr/feed"
	"github.com/dorisync/dorisync/internal/doris/binlog"
)

func TestAReaderSharesTheFeedsRecordsAndWritesNone(t *testing.T) {
	window := []binlog.Record{{Seq: 1}, {Seq: 2}}
	var r reader
	r.take(fetched{Batch: feed.Batch{Records: window[:1]}})
	if &r.queue[0] != &window[0] {
		t.Error("the queue is a copy")
	}
	r.take(fetched{Batch: feed.Batch{Records: []binlog.Record{{Seq: 3}}}})
	if len(r.queue) != 2 || r.queue[1].Seq != 3 || window[1].Seq != 2 {
		t.Errorf("the queue is %v, and the feed's window %v", r.queue, window)
	}
	if r.drop(2); r.queue != nil || r.passed != 3 {
		t.Errorf("an emptied queue keeps its array, or has passed %d", r.passed)
	}
}
