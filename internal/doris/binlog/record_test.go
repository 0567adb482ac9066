package binlog_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/doris/wire"
)

func TestDecode(t *testing.T) {
	added := &binlog.AddPartition{Partition: binlog.Partition{ID: 9007199254740993, Name: "p", Distribution: binlog.Distribution{Type: "RANDOM", Buckets: 3}}}
	placed := *added
	placed.Replicas.Allocation = "tag.location.a: 1, tag.location.b: 2"
	for name, c := range map[string]struct {
		kind wire.BinlogType
		data string
		want any
	}{
		"short keys": {wire.BinlogAddPartition, `{"partition":{"id":9007199254740993,"nm":"p","di":{"type":"RANDOM","bucketNum":3}},
			"replicaAlloc":{"allocMap":[[{"type":"location","value":"b"},2],[{"type":"location","value":"a"},1]]}}`, &placed},
		"long keys": {wire.BinlogAddPartition, `{"partition":{"id":9007199254740993,"name":"p","distributionInfo":{"type":"RANDOM","bucketNum":3}},
			"replicaAlloc":{"allocMap":{}}}`, added},
		"a plain barrier":  {wire.BinlogBarrier, `{"binlogType":0}`, nil},
		"a wrapped rename": {wire.BinlogBarrier, `{"binlogType":14,"binlog":"{\"tb\":5,\"nT\":\"n\"}"}`, &binlog.RenameTable{TableID: 5, Name: "n"}},
		"a newer type":     {99, `{}`, &binlog.Unknown{Reason: "this version of dorisync does not know binlog type 99"}},
		"a broken payload": {wire.BinlogUpsert, `{`, &binlog.Unknown{Reason: "unreadable UPSERT record: unexpected end of JSON input"}},
	} {
		if diff := cmp.Diff(c.want, binlog.Decode(wire.Binlog{Type: c.kind, Data: c.data}).Change); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestEveryTypeHasAPayload(t *testing.T) {
	for kind := wire.BinlogUpsert; kind <= wire.BinlogModifyDistributionType; kind++ {
		_, unknown := binlog.Decode(wire.Binlog{Type: kind, Data: "{}"}).Change.(*binlog.Unknown)
		if unknown != (kind == wire.BinlogDummy) { // a DUMMY comes only with an error
			t.Errorf("%s: unknown is %t", kind, unknown)
		}
	}
}
