package scenario

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/dorisync/dorisync/internal/dbserver"
)

// newStore gives the daemon, which is down, that many nodes on a store that does not exist yet.
func (r *run) newStore(ctx context.Context, kind string, nodes int) (err error) {
	f := &r.fleet
	f.server, f.url = nil, filepath.Join(r.daemon.dir, rand.Text()+".db")
	if kind != "sqlite" {
		f.server, err = f.servers.Get(ctx, dbserver.Kind(kind))
		if missing, ok := errors.AsType[dbserver.Missing](err); ok {
			return Skip(missing.Error())
		} else if err != nil {
			return err
		}
		f.url = f.server.NewURL().String()
	}
	members := make([]*member, nodes)
	for i := range members {
		m, location, name := &member{number: i + 1}, f.url, nodeName(i+1)
		if f.server != nil {
			if m.relay, err = f.server.Relay(); err != nil {
				return err
			}
			r.onClose(func(context.Context) error { m.relay.Close(); return nil })
			location = m.relay.URL(f.url)
		}
		if f.sameName {
			name = nodeName(1)
		}
		m.flags = append([]string{"--store", location, "--node", name}, f.flags...)
		members[i] = m
	}
	r.daemon.mu.Lock()
	defer r.daemon.mu.Unlock()
	r.daemon.members, r.daemon.asked, f.named = members, members[0], nil
	return nil
}

func storeCommand(_ *plan, a *args) action {
	var do action
	switch how := a.oneOf("save", "rewind", "move", "sql", "fill", "free"); how {
	case "fill", "free":
		return func(ctx context.Context, r *run) error { return r.fillStore(ctx, how == "fill") }
	case "save":
		do = saveStore
	case "rewind":
		do = rewindStore
	case "move":
		kind := a.oneOf(storeKinds...)
		do = func(ctx context.Context, r *run) error { return r.moveStore(ctx, kind) }
	case "sql":
		statement := a.word("a statement")
		do = func(ctx context.Context, r *run) error { return r.onStore(ctx, statement) }
	}
	return func(ctx context.Context, r *run) error {
		if r.fleet.url == "" {
			return errors.New("start with a nodes line")
		}
		return do(ctx, r)
	}
}

// storeTables are all but the format.
var storeTables = []string{"dorisync_jobs", "dorisync_state", "dorisync_events", "dorisync_ledger", "dorisync_nodes", "dorisync_reports"}

// saveStore takes a backup behind the daemon's back, with its epochs and leases as they are.
// The nodes stand still meanwhile, so that it is of one moment.
func saveStore(ctx context.Context, r *run) (err error) {
	if r.fleet.server == nil {
		return r.whileDown(func() (err error) {
			r.fleet.saved, err = os.ReadFile(r.fleet.url)
			return err
		})
	}
	var statements []string
	for _, table := range storeTables {
		statements = append(statements, fmt.Sprintf("CREATE TABLE old_%s AS SELECT * FROM %[1]s", table))
	}
	if err := r.daemon.each(func(m *member) error { return m.suspend(true) }); err != nil {
		return err
	}
	return errors.Join(r.onStore(ctx, statements...), r.daemon.each(func(m *member) error { return m.suspend(false) }))
}

// rewindStore brings that backup back. A server's nodes run on through it.
func rewindStore(ctx context.Context, r *run) error {
	if r.fleet.server == nil {
		return r.whileDown(func() error { return os.WriteFile(r.fleet.url, r.fleet.saved, 0o600) })
	}
	var statements []string
	for _, table := range storeTables {
		statements = append(statements, "DELETE FROM "+table, fmt.Sprintf("INSERT INTO %s SELECT * FROM old_%[1]s", table))
	}
	return r.onStore(ctx, statements...)
}

// onStore runs statements in one transaction, which a node's may make start over.
func (r *run) onStore(ctx context.Context, statements ...string) error {
	if r.fleet.server == nil {
		return errors.New("the store is a file")
	}
	return r.eventually(ctx, func() error { return r.fleet.server.Transact(ctx, r.fleet.url, statements...) })
}

func (r *run) whileDown(do func() error) error {
	if err := r.daemon.each(r.daemon.stopNode); err != nil {
		return err
	}
	if err := do(); err != nil {
		return err
	}
	return r.daemon.restart()
}

// moveStore exports the store and imports it into a new one, as an operator would.
func (r *run) moveStore(ctx context.Context, kind string) error {
	file := filepath.Join(r.daemon.dir, rand.Text()+".jsonl")
	transfer := func(how string) error {
		out, err := exec.CommandContext(ctx, r.daemon.command(r.daemon.dir).Path, "store", how, file, "--store", r.fleet.url).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%s: %w: %s", how, err, strings.TrimSpace(string(out)))
		}
		return nil
	}
	return r.whileDown(func() error {
		if err := transfer("export"); err != nil {
			return err
		}
		if err := r.newStore(ctx, kind, 1); err != nil {
			return err
		}
		return transfer("import")
	})
}
