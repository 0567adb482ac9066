package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"unicode"

	"github.com/dorisync/dorisync/internal/dbserver"
)

// A case whose kind of job names a server streams from that server into one cluster. It shares
// the daemon, its nodes and the target with the other kinds, and has its own words for the rest.

// A cdcRun is what such a case adds to its run.
type cdcRun struct {
	*origin
	mark string // a position in the source's log

	except  []string          // patterns for the tables and columns that the oracle leaves out
	targets map[string]string // of the tables that have another name there
	// unlogged says that the source may have changed in a way that its log does not show.
	unlogged bool
	chaos    *chaos
}

var cdcCommands = extend(commands, []string{
	"job", "check", "recycle", "post", "fault", "refuse", "await", "clear", "release", "kill", "restart", "failover", "node", "store",
	"sync", "expect", "recount", "copies", "patience", "needs",
}, map[string]command{
	"table":  sourceTableCommand,
	"load":   sourceLoadCommand,
	"writer": sourceWriterCommand,
	"source": sourceCommand,
	"mark":   simple(markPosition),

	"create":   cdcCreateCommand,
	"start":    thenSync(cdcCreateCommand),
	"pause":    steerCommand("pause", paused),
	"resume":   steerCommand("resume", running),
	"delete":   steerCommand("delete", deleted),
	"update":   steerCommand("update"),
	"resync":   steerCommand("resync"),
	"status":   steerCommand("status"),
	"dorisync": dorisyncCommand,

	"break":  breakLoadCommand,
	"forget": simple(forgetLabels),
	"expire": expireLoadsCommand,
	"chaos":  cdcChaosCommand,
	"nodes":  cdcNodesCommand,

	"except": exceptCommand,
	"follow": followTableCommand,
	"allow":  allowDegradedCommand,
})

var cdcChecks = extend(checks, []string{
	"definition", "printed", "kept", "health", "state", "error", "event", "copies", "lag", "reply", "ledger", "owner", "shares", "log", "calls", "stat",
}, map[string]func(*plan, *args) check{
	"rows":         selectedRowsCheck,
	"values":       selectedValuesCheck,
	"columns":      selectedColumnsCheck,
	"tables":       visibleTablesCheck,
	"answer":       eitherAnswerCheck,
	"number":       numberCheck,
	"readers":      sourceCountCheck((*origin).readers),
	"slots":        sourceCountCheck((*origin).slots),
	"publications": sourceCountCheck((*origin).publications),
})

// extend returns some entries of base, along with others.
func extend[V any](base map[string]V, shared []string, own map[string]V) map[string]V {
	all := maps.Clone(own)
	for _, name := range shared {
		all[name] = base[name]
	}
	return all
}

func (p *plan) compileCDC(text string) (action, error) {
	word, rest, _ := strings.Cut(text, " ")
	switch {
	case word == "target:":
		return statement(target, rest, true), nil
	case word != "" && unicode.IsUpper(rune(word[0])):
		return sourceStatement(text), nil
	case cdcCommands[word] == nil:
		return nil, fmt.Errorf("unknown command %q for a job from a server (SQL starts with a capital)", word)
	}
	a := newArgs(rest)
	do := cdcCommands[word](p, a)
	return do, a.done()
}

func (p *plan) checks() map[string]func(*plan, *args) check {
	if p.cdc {
		return cdcChecks
	}
	return checks
}

// Server is the kind of server that a case streams from. It is empty between two clusters.
func (c Case) Server() dbserver.Kind { return c.kind.server }

// Alone reports whether a case needs its server to itself, and so keeps others waiting.
func (c Case) Alone() bool {
	p, err := c.plan(nil, nil)
	return err == nil && p.wholeServer
}

func (rig *Rig) runCDC(ctx context.Context, c Case) (err error) {
	databases := databaseNames([2]shape{}, c.kind)
	p, err := c.plan(nil, map[string]string{"source": databases[source], "target": databases[target]})
	if err != nil {
		return err
	}
	server, err := rig.stores.Get(ctx, c.kind.server)
	if missing, ok := errors.AsType[dbserver.Missing](err); ok {
		return Skip(missing.Error())
	} else if err != nil {
		return err
	}
	to, release, err := rig.lendTarget(ctx, p)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()
	turn, _ := rig.serverTurns.LoadOrStore(server, new(sync.RWMutex))
	defer take(turn.(*sync.RWMutex), p.wholeServer)()

	r := rig.newRun(c.kind)
	defer func() { err = errors.Join(err, r.close(ctx)) }()
	if err := r.openCDC(ctx, rig.config.Binary, server, to, databases); err != nil {
		return err
	}
	if err := r.play(ctx, p.steps); err != nil {
		return &Failure{Err: err, Status: r.describeJob(ctx), Log: r.daemon.log.String()}
	}
	return nil
}

func (rig *Rig) lendTarget(ctx context.Context, p *plan) (*cluster, func() error, error) {
	shared := rig.shared[target]
	switch {
	case shared == nil:
		c, err := launch(ctx, shape{version: rig.config.Versions[target]}, "")
		return c, func() error { return c.box.Close() }, err
	case p.standIn != "":
		return nil, nil, Skip("needs stand-in FEs: " + p.standIn)
	case p.sandboxBEs && shared.realBEs, p.control && shared.box == nil:
		return nil, nil, Skip("needs a sandbox of its own")
	}
	unlock := take(&rig.turn, p.exclusive)
	return shared, func() error { unlock(); return nil }, nil
}

func (r *run) openCDC(ctx context.Context, binary string, server *dbserver.Server, to *cluster, databases [2]string) (err error) {
	r.cdc = &cdcRun{origin: newOrigin(server, databases[source]), targets: map[string]string{}}
	r.onClose(r.cdc.close)
	if err := r.cdc.create(ctx); err != nil {
		return err
	}
	s := &side{database: databases[target]}
	if s.link, err = r.connect(ctx, to); err != nil {
		return err
	}
	r.sides = [2]*side{s, s} // so that what is done to both clusters finds two
	r.onClose(s.close)

	tested := dorisync(binary)
	tested.verdict = cdcVerdict
	if r.daemon, err = newDaemon(tested, r.patience); err != nil {
		return err
	}
	r.onClose(func(context.Context) error { return r.daemon.close() })
	return errors.Join(r.enrol(ctx, target), r.daemon.restart())
}

// cdcNodesCommand is nodesCommand with the store on the source's server, so that a case that
// has one server to itself disturbs no other.
func cdcNodesCommand(_ *plan, a *args) action {
	lease, count := a.option("lease", "3s"), a.atoi(a.word("a number"))
	if count < 1 || count > 9 {
		a.fail("want 1 to 9 nodes")
	}
	return func(ctx context.Context, r *run) error {
		r.fleet.flags = []string{"--node-lease", lease}
		if err := cmp.Or(r.daemon.each(r.daemon.stopNode), r.newStore(ctx, string(r.kind.server), count)); err != nil {
			return err
		}
		return r.daemon.restart()
	}
}
