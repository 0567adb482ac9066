package wire_test

import (
	"bytes"
	"math"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/testalloc"
)

type sample struct {
	Kinds  everything           `thrift:"1"`
	Meta   wire.GetMetaResult   `thrift:"2"`
	Binlog wire.GetBinlogResult `thrift:"3"`
}

func encoded(t testing.TB, s sample) []byte {
	p, out := binary(nil)
	if err := wire.Encode(t.Context(), p, s); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// decoded reads from a stream, as a connection does, which cannot tell how much is still to come.
func decoded(t testing.TB, data []byte) (s sample, err error) {
	stream := thrift.NewStreamTransportR(bytes.NewReader(data))
	err = wire.Decode(t.Context(), thrift.NewTBinaryProtocolConf(stream, &thrift.TConfiguration{MaxMessageSize: math.MaxInt32}), &s)
	return s, err
}

// FuzzDecode checks that no announced size is trusted, and that what was read survives a round trip.
func FuzzDecode(f *testing.F) {
	f.Add(encoded(f, sample{
		Kinds:  everything{Real: 1.5, Zero: new(int64(0)), Blob: []byte{1}, Set: wire.Set[int32]{7}, Nested: map[string][]wire.Address{"k": {{Host: "h"}}}},
		Meta:   wire.GetMetaResult{DB: &wire.DBMeta{Tables: []wire.TableMeta{{Partitions: []wire.PartitionMeta{{Name: "p"}}}}}},
		Binlog: wire.GetBinlogResult{Binlogs: []wire.Binlog{{TableIDs: []int64{1}, Data: "{}"}}},
	}))
	f.Add([]byte("\x0c\x00\x01\x0b\x00\x09\x70\x00\x00\x00"))     // a blob of 2 GB
	f.Add([]byte("\x0c\x00\x01\x0f\x00\x07\x0a\x07\x00\x00\x00")) // a list of 100 million numbers
	f.Fuzz(func(t *testing.T, data []byte) {
		var first sample
		var err error
		if testalloc.Within(t, 500*len(data), func() { first, err = decoded(t, data) }); err != nil {
			return
		}
		if second, err := decoded(t, encoded(t, first)); err != nil || !cmp.Equal(first, second, cmpopts.EquateNaNs()) {
			t.Fatalf("%+v came back as %+v: %v", first, second, err)
		}
	})
}
