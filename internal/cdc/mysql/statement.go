package mysql

import (
	"bytes"
	"fmt"

	"github.com/dorisync/dorisync/internal/cdc/mysql/binlog"
	"github.com/dorisync/dorisync/internal/cdc/mysql/charset"
	"github.com/dorisync/dorisync/internal/cdc/mysql/schema"
	"github.com/dorisync/dorisync/internal/cdc/source"
)

// controls are the statements about transactions, which a server always spells the same.
var controls = []struct {
	prefix string
	do     func(r *reader, argument []byte)
}{
	{"BEGIN", func(r *reader, _ []byte) { r.txn.Begun = true }},
	{"COMMIT", func(r *reader, _ []byte) { r.commit() }},
	{"ROLLBACK", func(r *reader, _ []byte) { r.rollBack() }},
	{"SAVEPOINT ", (*reader).setSavepoint},
	{"ROLLBACK TO ", (*reader).rollBackTo},
	{"XA START ", func(r *reader, _ []byte) { r.txn.Begun = true; r.startHolding() }},
	{"XA END ", func(r *reader, xid []byte) { r.txn.xid = string(xid) }},
	{"XA COMMIT ", (*reader).commitXA},
	{"XA ROLLBACK ", (*reader).rollBackXA},
}

func (r *reader) statement(e binlog.Event) error {
	s, err := e.Statement(&r.inflater)
	if err != nil {
		return err
	}
	for _, control := range controls {
		rest, ok := bytes.CutPrefix(s.Text, []byte(control.prefix))
		if ok && (len(rest) == 0 || control.prefix[len(control.prefix)-1] == ' ') {
			control.do(r, rest)
			return nil
		}
	}
	var outcome schema.Outcome
	if !r.txn.old && !r.txn.Void {
		outcome = r.tracker.Apply(r.translate(s))
		r.txn.statements++
		clear(r.bindings)
	}
	for _, id := range outcome.Truncated {
		r.announce()
		r.emit(source.Event{Kind: source.Truncate, Table: id, Time: r.now()})
	}
	if r.txn.Begun || r.txn.announced || outcome.Alteration == nil {
		r.alter(outcome.Alteration)
	} else { // a transaction of its own
		r.complete(r.txn.ID)
		r.emit(source.Event{Kind: source.Schema, Schema: outcome.Alteration, Position: r.position(), Time: r.now()})
	}
	if !r.txn.Begun {
		r.commit()
	}
	return nil
}

func (r *reader) translate(s binlog.Statement) schema.Statement {
	text := s.Text
	if decoder, ok := charset.Lookup(r.charsetOf(s.Collation)); ok {
		text, _ = decoder.Append(nil, text) // a binary string in it stays as it is
	}
	const mariaExplicitTimestamps = 1 << 24
	return schema.Statement{
		Text: string(text), Database: string(s.Database), SQLMode: s.SQLMode,
		ExplicitTimestamps: s.ExplicitTimestamps || r.Server.MariaDB && s.Options&mariaExplicitTimestamps != 0,
		Charset:            r.databaseCharset,
		Seed:               fmt.Sprint(r.name(), "/", r.txn.statements),
	}
}
