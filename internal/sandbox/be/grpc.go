package be

import (
	"context"
	"encoding/binary"
	"errors"
	"net/http"

	"github.com/apache/thrift/lib/go/thrift"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// brpcRoutes serves a real FE's gRPC calls, and the rows that BEs pass to each other.
// The calls are unary and their messages tiny, so plain HTTP/2 is enough.
func (p *process) brpcRoutes() http.Handler {
	mux := http.NewServeMux()
	handlePeer(mux, "rowsets", p.receive)
	handlePeer(mux, "parcel", p.acceptParcel)
	for method, handle := range map[string]func(message) error{
		"exec_plan_fragment":         func(m message) error { return p.execPlan(m, true) },
		"exec_plan_fragment_prepare": func(m message) error { return p.execPlan(m, false) },
		"exec_plan_fragment_start":   surely(func(m message) { p.start(m.id(1)) }),
		"cancel_plan_fragment":       surely(func(m message) { p.query(m.id(3)).cancel() }),
		"send_data":                  p.sendData,
		"commit":                     func(m message) error { return p.finishValuesTxn(m.id(1), true) },
		"rollback":                   func(m message) error { return p.finishValuesTxn(m.id(1), false) },
		"get_wal_queue_size":         surely(func(message) {}), // none: an ALTER waits for that
		"{other}":                    func(message) error { return errUnsupportedPlan },
	} {
		mux.HandleFunc("POST /doris.PBackendService/"+method, unary(func(m message) (message, error) { return nil, handle(m) }))
	}
	mux.HandleFunc("POST /doris.PBackendService/fetch_data", unary(p.fetchData))
	return mux
}

func surely(handle func(message)) func(message) error {
	return func(m message) error {
		handle(m)
		return nil
	}
}

func (p *process) execPlan(m message, start bool) error {
	var list agent.FragmentList
	if m.number(2) == 0 {
		return errors.New("the sandbox backend reads only compact plans: leave use_compact_thrift_rpc on")
	}
	if err := unmarshal(m.first(1), &list); err != nil {
		return err
	}
	if err := p.prepare(&list); err != nil {
		return err
	}
	if first := &list.Fragments[0]; start && (first.Txn == nil || !first.Txn.NeedTxn) {
		p.start(first.QueryID)
	}
	return nil
}

// fetchData answers with all of a SELECT's rows, each as the MySQL protocol sends it.
func (p *process) fetchData(m message) (message, error) {
	q := p.query(m.id(1))
	var rows []value.Row
	select {
	case rows = <-q.results:
	case <-q.ctx.Done():
		return nil, errCancelled
	}
	result := struct {
		Rows       [][]byte `thrift:"1"`
		Compressed bool     `thrift:"2"`
		Packet     int64    `thrift:"3"`
	}{Rows: make([][]byte, len(rows))}
	for i, row := range rows {
		result.Rows[i] = textRow(row)
	}
	encoded := thrift.NewTMemoryBuffer()
	if err := wire.Encode(p.ctx, thrift.NewTBinaryProtocolConf(encoded, thriftConfig), &result); err != nil {
		return nil, err
	}
	const packet, last, batch = 2, 3, 5
	return message(nil).withNumber(packet, 0).withNumber(last, 1).withBytes(batch, encoded.Bytes()), nil
}

func textRow(row value.Row) []byte {
	const null, longLength = 0xfb, 0xfe
	var encoded []byte
	for _, cell := range row {
		switch size := len(cell.Text); {
		case !cell.Valid:
			encoded = append(encoded, null)
		case size < null:
			encoded = append(encoded, byte(size))
		default:
			encoded = binary.LittleEndian.AppendUint64(append(encoded, longLength), uint64(size))
		}
		encoded = append(encoded, cell.Text...)
	}
	return encoded
}

// sendData takes the rows of an INSERT ... VALUES inside a transaction.
func (p *process) sendData(m message) error {
	in := &parcel{QueryID: m.id(1)}
	for _, record := range m.all(2) {
		var row value.Row
		for _, column := range record.all(1) {
			if text := string(column.first(1)); text == `\N` {
				row = append(row, value.Null)
			} else {
				row = append(row, value.Of(text))
			}
		}
		in.Rows = append(in.Rows, row)
	}
	p.acceptParcel(context.Background(), in)
	return nil
}

// unary serves a call whose reply has a status in field 1. The handler gives its other fields.
func unary(handle func(message) (message, error)) http.HandlerFunc {
	const prefix = 5 // whether the message is compressed, and its length
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := readBody(w, r)
		if err == nil && (len(body) < prefix || body[0] != 0) {
			err = errors.New("the gRPC message is cut short or compressed")
		}
		var reply message
		if err == nil {
			reply, err = handle(body[prefix:])
		}
		outcome := statusOf(err)
		status := message(nil).withNumber(1, int64(outcome.Code))
		for _, text := range outcome.Messages {
			status = status.withBytes(2, []byte(text))
		}
		reply = reply.withBytes(1, status)
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Trailer", "Grpc-Status")
		_, _ = w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(reply))), reply...))
		w.Header().Set("Grpc-Status", "0")
	}
}

// A message is an encoded protobuf message, or the encoding of one field's value.
// What is malformed reads as absent.
type message []byte

func (m message) withNumber(field protowire.Number, n int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(n))
}

func (m message) withBytes(field protowire.Number, data []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), data)
}

func (m message) all(field protowire.Number) []message {
	var found []message
	for len(m) > 0 {
		number, kind, size := protowire.ConsumeField(m)
		if size < 0 {
			break
		}
		if number == field {
			content := m[protowire.SizeTag(number):size]
			if kind == protowire.BytesType {
				content, _ = protowire.ConsumeBytes(content)
			}
			found = append(found, content)
		}
		m = m[size:]
	}
	return found
}

func (m message) first(field protowire.Number) message {
	if found := m.all(field); len(found) > 0 {
		return found[0]
	}
	return nil
}

func (m message) number(field protowire.Number) int64 {
	n, _ := protowire.ConsumeVarint(m.first(field))
	return int64(n)
}

func (m message) id(field protowire.Number) wire.UniqueID {
	return wire.UniqueID{Hi: m.first(field).number(1), Lo: m.first(field).number(2)}
}
