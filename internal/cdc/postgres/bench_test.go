package postgres

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/testalloc"
)

const (
	benchRows  = 200_000
	benchTable = "CREATE TABLE t (id bigint PRIMARY KEY, n int, price numeric(12,2), at timestamptz, ok bool, name varchar(40), data bytea)"
)

var benchFill = fmt.Sprint("INSERT INTO t SELECT i, i, i / 100.0, now(), true, md5(i::text), sha224('') FROM generate_series(1, ", benchRows, ") i")

func reportRows(b *testing.B, each int) {
	b.ReportMetric(float64(b.N*each)/b.Elapsed().Seconds(), "rows/s")
}

func BenchmarkCopy(b *testing.B) {
	r := newRig(b, benchTable, benchFill, "VACUUM t")
	d := r.open()
	table := r.table(d, "t")
	b.ReportAllocs()
	for b.Loop() {
		must(b, d.Copy(b.Context(), table, source.Chunk{}, func(source.Row) error { return nil }))
	}
	reportRows(b, benchRows)
}

// BenchmarkStream reads one transaction again and again.
func BenchmarkStream(b *testing.B) {
	m := newRig(b, benchTable).mirror()
	m.exec(benchFill)
	page := new(source.Page)
	b.ReportAllocs()
	for b.Loop() {
		m.dial()
		for rows := 0; rows < benchRows; page.Reset() {
			must(b, m.reader.Read(b.Context(), page))
			for i := range page.Events {
				if page.Events[i].Kind == source.Write {
					rows++
				}
			}
		}
		m.hangUp()
	}
	reportRows(b, benchRows)
}

func BenchmarkSurveyOf500Tables(b *testing.B) {
	r := newRig(b)
	for i := range 500 {
		r.exec(fmt.Sprintf("CREATE TABLE t%d (id int PRIMARY KEY, a int, b int, c int, d int, e date, f date, g bool)", i))
	}
	d := r.open()
	for b.Loop() {
		r.table(d, "t0")
	}
}

// insertion returns a reader with no server, and a message for it.
func insertion() (*reader, []byte) {
	def := &definition{OID: 1}
	message := []byte{'w', 25: 'I', 29: 1, 'N', 0, 5}
	for i, value := range []struct {
		oid  uint32
		text string
	}{
		{pgtype.Int8OID, "1234567"}, {pgtype.BoolOID, "t"}, {pgtype.TimestamptzOID, "2024-01-01 00:00:00.123456+00"},
		{pgtype.TextOID, "c4ca4238a0b923820dcc509a6f75849b"}, {pgtype.ByteaOID, `\xc4ca4238a0b923820dcc509a6f75849b`},
	} {
		def.Attributes = append(def.Attributes, attribute{field: field{Num: i + 1}, Base: value.oid})
		message = append(binary.BigEndian.AppendUint32(append(message, cellText), uint32(len(value.text))), value.text...)
	}
	t := table{&source.Table{ID: "1", Columns: make([]source.Column, len(def.Attributes)), Key: []int{0}}, def}
	return &reader{relations: map[uint32]*relation{1: newRelation(t, def.fields())}, begun: true}, message
}

func BenchmarkDecode(b *testing.B) {
	r, message := insertion()
	ctx, page := b.Context(), new(source.Page)
	b.ReportAllocs()
	for b.Loop() {
		if err := r.copyData(ctx, page, &cursor{rest: message}); err != nil {
			b.Fatal(err)
		}
		if page.Full() {
			page.Reset()
		}
	}
	reportRows(b, 1)
}

func TestDecodingDoesNotAllocate(t *testing.T) {
	r, message := insertion()
	page := new(source.Page)
	testalloc.None(t, func() {
		page.Reset()
		must(t, r.copyData(t.Context(), page, &cursor{rest: message}))
	})
	if len(page.Events) != 1 {
		t.Errorf("one insertion has made %d events", len(page.Events))
	}
}

func TestMessageThatEndsTooSoonIsAnError(t *testing.T) {
	r, message := insertion()
	for n := range message {
		if err := r.copyData(t.Context(), new(source.Page), &cursor{rest: message[:n]}); err == nil {
			t.Errorf("%d of %d bytes pass", n, len(message))
		}
	}
}
