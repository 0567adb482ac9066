package postgres

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

func (r *rig) process() string { return fmt.Sprint("process ", r.conn.PgConn().PID()) }

// set changes a setting of the server for the rest of a test.
func (r *rig) set(name, value string) (undo func()) {
	admin := r.admin()
	admin.exec("ALTER SYSTEM SET "+name+" = '"+value+"'", "SELECT pg_reload_conf()")
	admin.await("current_setting('" + name + "') = '" + value + "'")
	undo = func() { admin.exec("ALTER SYSTEM RESET "+name, "SELECT pg_reload_conf()") }
	r.Cleanup(undo)
	return undo
}

func TestSlotCreationSaysWhatItWaitsFor(t *testing.T) {
	r := newRig(t, narrow)
	r.exec("BEGIN", touch)
	d := r.open()
	d.patience = 100 * time.Millisecond
	_, err := d.Establish(t.Context(), "")
	wantText(t, err, "open transactions", r.process())
	r.exec("COMMIT")
	r.mirror().sync()
}

func TestWatchOutwaitsEarlierWriters(t *testing.T) {
	m := newRig(t).mirror()
	m.exec(narrow)
	writer, table := m.session(), m.table(m.db, "t")
	m.tables[table.ID] = table
	m.dial()
	writer.exec("BEGIN", "INSERT INTO t VALUES (3)")
	m.db.patience = 50 * time.Millisecond
	wantText(t, m.db.Watch(t.Context(), table), "have written to it", writer.process())
	writer.exec("COMMIT")
	m.db.patience = time.Minute
	m.apply(source.Change{New: table, Recopy: "new"})

	m.exec("INSERT INTO t VALUES (4)") // which the running walsender has to take for published
	goal, err := m.db.Head(t.Context())
	must(t, err)
	if m.readTo(goal); len(m.rows[table.ID]) != 4 {
		t.Errorf("got %v, want 4 rows", m.rows[table.ID])
	}
}

func TestLocksAreNamedAndDoNotHoldUpASurvey(t *testing.T) {
	defer func(was string) { pinned["lock_timeout"] = was }(pinned["lock_timeout"])
	pinned["lock_timeout"] = "50ms"
	m := newRig(t).mirror()
	m.exec(parted, "BEGIN", "LOCK t")
	table := m.table(m.db, "t")
	wantText(t, m.db.Watch(t.Context(), table), "t is locked", m.process())
	_, err := m.db.Split(t.Context(), table, "", 1)
	wantText(t, err, "t is locked", m.process()+" (AccessExclusiveLock)")
	m.exec("COMMIT")
}

func TestNothingIsYieldedBeforeItIsVisible(t *testing.T) {
	m := newRig(t, toasted).mirror()
	undo, writer := m.set("synchronous_standby_names", "absent"), m.session()
	// The checkpointer tells the others of the setting, so the first commits may not wait.
	done := make(chan error, 1)
	var stalled bool
	for n := 0; !stalled; n++ {
		go func() {
			_, err := writer.conn.Exec(context.Background(), "UPDATE t SET n = $1, doc = $2 WHERE id = 1", n, fmt.Sprint(n))
			done <- err
		}()
		must(t, poll(t.Context(), time.Minute, func() (bool, error) {
			stalled = m.value("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'") == "1"
			return stalled || len(done) > 0, nil
		}))
		if !stalled {
			must(t, <-done)
		}
	}
	goal, err := m.db.Head(t.Context())
	must(t, err)
	m.db.patience = 100 * time.Millisecond
	err = m.db.Copy(t.Context(), m.known()[0], source.Chunk{Seen: goal}, func(source.Row) error { return nil })
	wantText(t, err, writer.process())
	m.dial()
	for page := new(source.Page); ; page.Reset() {
		if err = m.reader.Read(t.Context(), page); err != nil || m.db.Reached(page.Events[len(page.Events)-1].Position, goal) {
			break
		}
	}
	wantText(t, err, "synchronous standby")
	m.hangUp()
	undo()
	must(t, <-done)
	m.db.patience = time.Minute
	m.sync()
}

func TestJobNeverCountsAsAStandby(t *testing.T) {
	r := newRig(t)
	r.set("synchronous_standby_names", "*")
	_, err := r.open().Check(t.Context())
	wantText(t, err, "list the standbys by name")
}

func TestHeadIsPastAsynchronousCommitsAndCanBeReached(t *testing.T) {
	m := newRig(t, narrow).mirror()
	m.dial()
	m.exec("SET synchronous_commit = off", "INSERT INTO t VALUES (3)", "BEGIN", "INSERT INTO t VALUES (4)")
	goal, err := m.db.Head(t.Context())
	must(t, err)
	if m.readTo(goal); m.writes != 1 {
		t.Errorf("got %d writes, want the one that is committed", m.writes)
	}
	m.exec("COMMIT")
	m.sync()
}

func TestOverlappingTransactionsResumeByCommit(t *testing.T) {
	m := newRig(t, narrow).mirror()
	slow := m.session()
	slow.exec("BEGIN", "INSERT INTO t VALUES (3)")
	m.exec("INSERT INTO t VALUES (4)")
	m.sync()
	m.reader.Confirm(m.at)
	m.hangUp()
	slow.exec("COMMIT")
	if m.sync(); m.writes != 2 {
		t.Errorf("got %d writes, want 2", m.writes)
	}
}

func TestIdleReaderYieldsThePresentUntilCancelled(t *testing.T) {
	m := newRig(t, narrow).mirror()
	m.sync()
	began := time.Now()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	for page := new(source.Page); len(page.Events) == 0 || page.Events[0].Time.Before(began.Add(statusInterval/2)); {
		page.Reset()
		must(t, m.reader.Read(ctx, page))
	}
	cancel()
	var err error
	for range 100 {
		if err = m.reader.Read(ctx, new(source.Page)); err != nil {
			break
		}
	}
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestInvalidatedSlotIsAGap(t *testing.T) {
	m := newRig(t, narrow).mirror()
	undo, admin := m.set("max_slot_wal_keep_size", "0"), m.admin()
	must(t, poll(t.Context(), time.Minute, func() (bool, error) {
		admin.exec(touch, "SELECT pg_switch_wal()", "CHECKPOINT")
		return m.value("SELECT wal_status"+ownSlot) == "lost", nil
	}))
	undo()
	wantGap(t, m.stream(), "invalidated")
	m.mend()
}

func TestEnvironmentIsIgnored(t *testing.T) {
	r := newRig(t, narrow)
	for name, value := range map[string]string{
		"PGSERVICE": "absent", "PGOPTIONS": "-c nonsense=1", "PGTZ": "Nowhere", "PGSSLMODE": "verify-full", "PGSSLROOTCERT": "/absent", "PGPORT": "x",
		"PGTARGETSESSIONATTRS": "standby", "PGREQUIREAUTH": "none", "PGCHANNELBINDING": "require", "PGPASSWORD": rolePassword,
	} {
		t.Setenv(name, value)
	}
	_, err := r.open().Check(t.Context())
	must(t, err)
	r.config.Spec.Source.Password = ""
	_, err = r.open().Check(t.Context())
	wantText(t, err, "authentication failed")
}
