package mysql

import (
	"slices"

	"github.com/dorisync/dorisync/internal/cdc/mysql/binlog"
	"github.com/dorisync/dorisync/internal/cdc/mysql/gtid"
	"github.com/dorisync/dorisync/internal/cdc/source"
)

// progress is how far a reader has come.
type progress struct {
	// read is the end of the last event, and cursor that of the last whole transaction.
	read   coordinates
	cursor place
	// resumed is set until the cursor reaches the position that the engine has asked for.
	// The transactions before that are read only for those which are prepared.
	resumed *resumption
	// prepared are the undecided XA transactions, oldest first.
	prepared []prepared

	text []byte
}

type resumption struct {
	place
	restart source.Position
}

type prepared struct {
	xid    string
	before source.Position
	spool  *binlog.Spool
}

func newProgress(from, after source.Position) (p progress, err error) {
	p.resumed = new(resumption)
	if from != after {
		p.resumed.restart = from
	}
	if p.resumed.place, err = parsePlace(after); err == nil {
		p.cursor, err = parsePlace(from)
	}
	return p, err
}

// pass moves to the end of an event, of which the log has only 32 bits, or none.
func (p *progress) pass(end uint32) {
	if ahead := int32(end - uint32(p.read.offset)); end != 0 && ahead > 0 {
		p.read.offset += uint64(ahead)
	}
}

// settle says that what has been read ends between two transactions.
func (p *progress) settle() {
	p.cursor.coordinates = p.read
	if p.resumed != nil && p.cursor.reached(p.resumed.place) {
		p.resumed = nil
	}
}

// had reports whether the engine already has the transaction that begins at the cursor.
func (p *progress) had(id gtid.ID) bool {
	return p.resumed != nil && (p.resumed.set == nil || p.resumed.set.Has(id))
}

// complete moves past a transaction. After a failover, a new one can come among the old.
func (p *progress) complete(id gtid.ID) {
	if p.cursor.set != nil && id.Number != 0 {
		if p.cursor.set.Add(id); p.resumed != nil && !p.had(id) {
			p.resumed.set.Add(id)
		}
	}
	p.settle()
}

func (p *progress) position() source.Position {
	at := resumption{place: p.cursor}
	if p.resumed != nil {
		at = *p.resumed
	} else if len(p.prepared) > 0 {
		at.restart = p.prepared[0].before
	}
	if p.text = at.append(p.text[:0]); at.restart != "" {
		p.text = append(append(p.text, restartMark...), at.restart...)
	}
	return source.Position(p.text)
}

// decide returns the rows of a prepared transaction, or nil if it is not known.
func (p *progress) decide(xid string) *binlog.Spool {
	i := slices.IndexFunc(p.prepared, func(p prepared) bool { return p.xid == xid })
	if i < 0 {
		return nil
	}
	spool := p.prepared[i].spool
	p.prepared = slices.Delete(p.prepared, i, i+1)
	return spool
}
