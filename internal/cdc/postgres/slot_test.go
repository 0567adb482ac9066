package postgres

import (
	"fmt"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
)

const ownSlot = " FROM pg_replication_slots WHERE slot_name = 'dorisync_{job}'"

func (m *mirror) stream() error {
	r, err := m.db.Stream(m.Context(), m.at, m.known())
	if err == nil {
		must(m, r.Close())
	}
	return err
}

// mend starts over, as after a gap.
func (m *mirror) mend() {
	m.Helper()
	again := m.mirror()
	again.exec("UPDATE t SET n = n + 1")
	again.sync()
	again.hangUp()
}

func TestGaps(t *testing.T) {
	t.Parallel()
	const drop, create = "SELECT pg_drop_replication_slot('dorisync_{job}')", "SELECT pg_create_logical_replication_slot('dorisync_{job}', 'pgoutput')"
	for cause, damage := range map[string][]string{
		"does not exist": {drop},
		"made anew":      {drop, create},
		"somebody else":  {"SELECT pg_replication_slot_advance('dorisync_{job}', pg_current_wal_lsn())"},
		"was dropped":    {"DROP PUBLICATION dorisync_{job}"},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			m := newRig(t, narrow).mirror()
			m.exec(touch)
			m.exec(damage...)
			wantGap(t, m.stream(), cause)
			wantGap(t, m.stream(), cause)
			m.mend()
		})
	}
}

func TestPositionsOfAnotherHistoryAreGaps(t *testing.T) {
	t.Parallel()
	m := newRig(t, narrow).mirror()
	p, err := parsePosition(m.at)
	must(t, err)
	for cause, other := range map[string]position{
		"system identifier": {lsn: p.lsn, system: "7", timeline: p.timeline},
		"forked":            {lsn: p.lsn, system: p.system, timeline: p.timeline + 1},
		"from a backup":     {lsn: p.lsn + 1<<40, system: p.system, timeline: p.timeline},
	} {
		m.at = other.encode()
		wantGap(t, m.stream(), cause)
	}
}

func TestRowsFromWhenThereWasNoPublicationAreAGap(t *testing.T) {
	t.Parallel()
	m := newRig(t, narrow).mirror()
	m.exec("DROP PUBLICATION dorisync_{job}", touch, "CREATE PUBLICATION dorisync_{job} FOR TABLE t")
	goal, err := m.db.Head(t.Context())
	must(t, err)
	m.dial()
	for page := new(source.Page); err == nil && !m.db.Reached(m.at, goal); page.Reset() {
		if err = m.reader.Read(t.Context(), page); err == nil {
			m.take(page.Events[len(page.Events)-1])
		}
	}
	wantGap(t, err, "publication")
	m.hangUp()
	m.mend()
}

func TestOnlyAnOlderEpochIsDisplaced(t *testing.T) {
	t.Parallel()
	frozen := newRig(t, narrow).mirror()
	frozen.dial()
	at := func(jobID string, epoch int64) *mirror {
		m := *frozen
		config := m.config
		if config.JobID, config.Epoch = jobID, epoch; jobID != frozen.config.JobID {
			config.Spec.CDC = &job.CDC{Slot: frozen.db.slot, Publication: frozen.db.publication}
		}
		m.db, m.reader = open(config), nil
		m.db.patience = 100 * time.Millisecond
		t.Cleanup(m.db.Close)
		t.Cleanup(m.hangUp)
		return &m
	}
	id, holder := frozen.config.JobID, frozen.value("SELECT active_pid"+ownSlot)
	wantText(t, at(id, 9).stream(), "later owner")
	_, err := at(id, 9).db.Establish(t.Context(), "")
	wantText(t, err, "later owner")
	wantText(t, at(id, 9).db.Dismantle(t.Context()), "is in use")
	wantText(t, at(id, 10).stream(), "is in use", "process "+holder)
	wantText(t, at("another", 11).stream(), "is in use", "dorisync_"+id+" 10")
	if now := frozen.value("SELECT active_pid" + ownSlot); now != holder {
		t.Fatalf("the slot has gone from process %s to %s", holder, now)
	}

	successor := at(id, 11)
	successor.db.patience = time.Minute
	successor.exec(touch)
	successor.sync()
	for range 2 {
		must(t, successor.db.Dismantle(t.Context()))
	}
	if err := successor.db.Watch(t.Context(), successor.known()[0]); err == nil {
		t.Error("Watch has worked after Dismantle")
	}
	if left := frozen.value("SELECT (SELECT count(*)" + ownSlot + ") + count(*) FROM pg_publication WHERE pubname = 'dorisync_{job}'"); left != "0" {
		t.Errorf("%s things are left", left)
	}
}

func TestIdleSlotMovesOnThoughNobodyReads(t *testing.T) {
	t.Parallel()
	m := newRig(t, narrow).mirror()
	must(t, m.server.Transact(t.Context(), "/template1", "SELECT pg_logical_emit_message(true, 'other', repeat('x', 100000))"))
	elsewhere := m.value("pg_current_wal_lsn()")
	m.sync()
	kept, err := m.db.Retention(t.Context(), m.at)
	if must(t, err); *kept.Bytes < 100000 {
		t.Errorf("the slot is said to keep %d bytes", *kept.Bytes)
	}
	if m.value("SELECT confirmed_flush_lsn < '"+elsewhere+"'"+ownSlot) != "true" {
		t.Error("the slot has moved with no Confirm")
	}
	m.reader.Confirm(m.at)
	m.await("SELECT confirmed_flush_lsn >= '" + elsewhere + "'" + ownSlot)
	if majorVersion(m.conn) >= 17 && m.value("SELECT failover"+ownSlot) != "true" {
		t.Error("the slot would not survive a failover")
	}
}

func TestUsersSlotAndPublication(t *testing.T) {
	t.Parallel()
	r := newRig(t, parted, "CREATE TABLE u (id int PRIMARY KEY, n int)")
	id := r.config.JobID
	r.config.Spec.CDC.Slot, r.config.Spec.CDC.Publication = "slot_"+id, "It's "+id
	d, publication := r.open(), quote("It's "+id)
	check := func(parts ...string) {
		t.Helper()
		warnings, err := d.Check(t.Context())
		wantText(t, fmt.Sprint(warnings, err), parts...)
	}
	check("slot slot_"+id+" does not exist", "publication It's "+id+" does not exist")
	r.exec("CREATE PUBLICATION "+publication+" FOR TABLE t WITH (publish = 'insert')", "SELECT pg_create_physical_replication_slot('slot_{job}')")
	check("not a pgoutput slot", publishAll, `ADD TABLE ONLY "s_`+id+`"."u"`)
	r.exec("ALTER PUBLICATION " + publication + " SET (" + publishAll + ")")
	check("publish_via_partition_root")
	if majorVersion(r.conn) >= 15 {
		for _, part := range []string{"u WHERE (id > 0)", "u (id)"} {
			r.exec("ALTER PUBLICATION " + publication + " SET TABLE " + part)
			check("row filter or a column list")
		}
	}
	r.exec("ALTER PUBLICATION "+publication+" SET TABLE t, u", "ALTER PUBLICATION "+publication+" SET (publish_via_partition_root)",
		"SELECT pg_drop_replication_slot('slot_{job}')", "SELECT pg_create_logical_replication_slot('slot_{job}', 'pgoutput')", "INSERT INTO u VALUES (1)")
	given := r.value("pg_current_wal_lsn()")
	r.exec("INSERT INTO u VALUES (2)")

	m := r.mirror()
	for wrong, text := range map[string]string{"0/1": "give a position between", "FF/0": "give a position between", "binlog.1:4": "give an LSN", given + "@7.1": "another server"} {
		_, err := d.Establish(t.Context(), wrong)
		wantText(t, err, text)
	}
	var err error
	m.at, err = d.Establish(t.Context(), given)
	must(t, err)
	if m.sync(); m.writes != 1 {
		t.Errorf("got %d writes after the position, want 1", m.writes)
	}
	m.hangUp()
	must(t, d.Dismantle(t.Context()))
	r.await("SELECT NOT active FROM pg_replication_slots WHERE slot_name = 'slot_{job}'")
	r.exec("SELECT pg_drop_replication_slot('slot_{job}')", "DROP PUBLICATION "+publication)
}

func TestCheckNamesWhatIsMissing(t *testing.T) {
	t.Parallel()
	r := newRig(t, narrow)
	r.admin().exec("CREATE ROLE weak_{job} LOGIN PASSWORD '" + rolePassword + "'")
	r.config.Spec.Source.User = "weak_" + r.config.JobID
	warnings, err := r.open().Check(t.Context())
	wantText(t, err, "REPLICATION", "GRANT CREATE ON DATABASE", "GRANT USAGE ON SCHEMA")
	wantText(t, warnings, "GRANT SELECT ON", "max_slot_wal_keep_size")

	r.config.Spec.CDC.Schema = "none"
	_, err = r.open().Check(t.Context())
	wantText(t, err, "no schema none")
	_, err = r.open().Establish(t.Context(), "0/1")
	wantText(t, err, "name both")
}
