package binlog_test

import (
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"

	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/testalloc"
)

// FuzzDecode checks that only a barrier can come out as no change, and that a record says the same inside one.
func FuzzDecode(f *testing.F) {
	for kind, data := range map[wire.BinlogType]string{
		wire.BinlogUpsert:        `{"label":"l","stids":[5],"tableRecords":{"1":{"partitionRecords":[{"partitionId":11,"version":2}],"deltaRows":{"3":4}}}}`,
		wire.BinlogAddPartition:  `{"partition":{"id":1,"nm":"p","di":{"type":"HASH"}},"replicaAlloc":{"allocMap":[[{"type":"location","value":"b"},2]]}}`,
		wire.BinlogBarrier:       `{"binlogType":14,"binlog":"{\"tb\":5,\"nT\":\"n\"}"}`,
		wire.BinlogModifyColumns: `{"indexSchemaMap":{"1":[{"name":"k","defaultValueExprDef":{}}]}}`,
	} {
		f.Add(int32(kind), data)
	}
	f.Fuzz(func(t *testing.T, kind int32, data string) {
		var plain binlog.Record
		testalloc.Within(t, 500*len(data), func() { plain = binlog.Decode(wire.Binlog{Type: wire.BinlogType(kind), Data: data}) })
		if plain.Change == nil && plain.Type != wire.BinlogBarrier {
			t.Fatalf("a record of %s is no change", plain.Type)
		}
		if data == "" || !utf8.ValidString(data) {
			return // no barrier can hold it
		}
		outer, err := json.Marshal(map[string]any{"binlogType": kind, "binlog": data})
		if wrapped := binlog.Decode(wire.Binlog{Type: wire.BinlogBarrier, Data: string(outer)}); err != nil || !reflect.DeepEqual(wrapped, plain) {
			t.Fatalf("got %+v in a barrier, and %+v without: %v", wrapped, plain, err)
		}
	})
}
