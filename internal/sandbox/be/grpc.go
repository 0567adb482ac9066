package be

import (
	"context"
	"encoding/binary"
	"errors"
	"net/http"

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
		"exec_plan_fragment_start":   func(m message) error { p.start(m.id(1)); return nil },
		"cancel_plan_fragment":       func(m message) error { p.query(m.id(3)).cancel(); return nil },
		"send_data":                  p.sendData,
		"commit":                     func(m message) error { return p.finishValuesTxn(m.id(1), true) },
		"rollback":                   func(m message) error { return p.finishValuesTxn(m.id(1), false) },
		"get_wal_queue_size":         func(message) error { return nil }, // none: an ALTER waits for that
		"{other}":                    func(message) error { return errUnsupportedPlan },
	} {
		mux.HandleFunc("POST /doris.PBackendService/"+method, unary(handle))
	}
	return mux
}

func (p *process) execPlan(m message, start bool) error {
	var list agent.FragmentList
	if m.number(2) == 0 {
		return errors.New("the sandbox backend reads only compact plans: leave use_compact_thrift_rpc on")
	}
	if err := unmarshal(m.first(1), &list); err != nil {
		return err
	}
	id, err := p.prepare(&list)
	if err == nil && start && (list.Fragments[0].Txn == nil || !list.Fragments[0].Txn.NeedTxn) {
		p.start(id)
	}
	return err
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

// unary serves a call whose reply is a status in field 1.
func unary(handle func(message) error) http.HandlerFunc {
	const prefix = 5 // whether the message is compressed, and its length
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := readBody(w, r)
		if err == nil && (len(body) < prefix || body[0] != 0) {
			err = errors.New("the gRPC message is cut short or compressed")
		}
		if err == nil {
			err = handle(body[prefix:])
		}
		outcome := statusOf(err)
		status := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), uint64(outcome.Code))
		for _, text := range outcome.Messages {
			status = protowire.AppendString(protowire.AppendTag(status, 2, protowire.BytesType), text)
		}
		reply := protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), status)
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Trailer", "Grpc-Status")
		_, _ = w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(reply))), reply...))
		w.Header().Set("Grpc-Status", "0")
	}
}

// A message is an encoded protobuf message, or the encoding of one field's value.
// What is malformed reads as absent.
type message []byte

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
