package scenario

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
)

// A role is one end of a job.
type role int

const (
	source role = iota
	target
)

func (r role) String() string { return [...]string{"source", "target"}[r] }

// A plan is a compiled case: what it needs of a rig, and its steps.
type plan struct {
	steps      []step
	shapes     [2]shape // by role
	refuses    [2]bool  // its proxy hangs up at some point
	createsJob bool
	cdc        bool // its source is a server, which has its own commands and checks

	minVersion  string // of both clusters
	standIn     string // why it cannot run on a real FE
	sandboxBEs  bool
	control     bool // it stops, starts or adds nodes
	exclusive   bool // it would disturb other scenarios on the same clusters
	wholeServer bool // or on the same source server
}

// A shape is what a scenario asks of a cluster and of its database there.
type shape struct {
	backends, frontends int // at least
	media               string
	version             string
	name                string // starts the database's name
	noBinlog            bool   // on the database; tables can have their own
}

type step struct {
	Line
	do action
}

type action func(context.Context, *run) error

// A command reads its arguments and notes its needs. It returns nil if that is all it does.
type command func(*plan, *args) action

var commands = map[string]command{
	"source": shapeCommand(source),
	"target": shapeCommand(target),
	"needs":  needsCommand,

	"table":  tableCommand,
	"load":   loadCommand,
	"stream": streamCommand,
	"writer": writerCommand,
	"cancel": cancelCommand,
	"settle": simple(func(ctx context.Context, r *run) error { return r.settle(ctx, r.sides[source]) }),

	"expire":  simple(expireBinlogs),
	"backup":  backupCommand,
	"restore": simple(restoreBackup),

	"create":   createCommand,
	"start":    thenSync(createCommand),
	"job":      jobCommand,
	"pause":    routeCommand("/pause", paused),
	"resume":   routeCommand("/resume", running),
	"delete":   routeCommand("/delete", deleted),
	"desync":   routeCommand("/desync", desynced),
	"fullsync": simple(forceFullSync),
	"skip":     simple(skipBinlog),
	"recopy":   recopyCommand,
	"post":     postCommand,
	"recycle":  recycleCommand,
	"check":    checkCommand,
	"set":      onJobCommand("update"),
	"pending":  onJobCommand("pending"),
	"stop-at":  stopAtCommand,
	"audited":  simple(awaitAudits),
	"rescue":   rescueCommand,

	"cutover": cutoverCommand,
	"admin":   adminCommand,
	"client":  clientCommand,

	"verify":   verifyCommand("verify"),
	"repair":   verifyCommand("repair"),
	"verifies": verifiesCommand,
	"tamper":   tamperCommand,

	"fault":     faultCommand,
	"refuse":    refuseCommand,
	"disguise":  disguiseCommand,
	"relay":     relayCommand,
	"chaos":     chaosCommand,
	"break":     breakCommand,
	"forget":    forgetCommand,
	"configure": configureCommand,
	"await":     simple(awaitFaults),
	"clear":     simple(clearFaults),
	"release":   simple(releaseFault),
	"kill":      simple(func(_ context.Context, r *run) error { r.daemon.kill(); return nil }),
	"restart":   simple(func(_ context.Context, r *run) error { return r.daemon.restart() }),
	"failover":  failoverCommand,
	"stop":      nodeCommand(false),
	"revive":    nodeCommand(true),
	"grow":      growCommand,

	"nodes": nodesCommand,
	"node":  memberCommand,
	"store": storeCommand,

	"sync":     simple(syncJobs),
	"expect":   expectCommand,
	"always":   alwaysCommand,
	"witness":  witnessCommand,
	"recount":  simple(recount),
	"copies":   copiesCommand,
	"freeze":   freezeCommand,
	"thaw":     simple(thaw),
	"follow":   followCommand,
	"allow":    allowCommand,
	"patience": patienceCommand,
}

func simple(do action) command { return func(*plan, *args) action { return do } }

var failsPrefix = regexp.MustCompile(`^fails '([^']*)' +(.+)`)

func (p *plan) compile(text string) (action, error) {
	if m := failsPrefix.FindStringSubmatch(text); m != nil {
		return p.compileFailure(m[1], m[2])
	} else if p.cdc {
		return p.compileCDC(text)
	}
	word, rest, _ := strings.Cut(text, " ")
	switch {
	case word == "":
		return nil, errors.New("want a statement or a command")
	case word == "target:":
		return statement(target, rest, true), nil
	case word == "nowait":
		return statement(source, rest, false), nil
	case unicode.IsUpper(rune(word[0])):
		return statement(source, text, true), nil
	case commands[word] == nil:
		return nil, fmt.Errorf("unknown command %q (SQL starts with a capital)", word)
	}
	a := newArgs(rest)
	do := commands[word](p, a)
	return do, a.done()
}

// compileFailure turns a line into one that must fail with a matching error.
func (p *plan) compileFailure(pattern, text string) (action, error) {
	want, err := regexp.Compile("(?is)" + pattern)
	if err != nil {
		return nil, err
	}
	do, err := p.compile(text)
	if err == nil && do == nil {
		err = errors.New("that line cannot fail")
	}
	return func(ctx context.Context, r *run) error {
		switch err := do(ctx, r); {
		case err == nil:
			return errors.New("it succeeded")
		case !want.MatchString(err.Error()):
			return fmt.Errorf("it failed in another way: %w", err)
		}
		return nil
	}, err
}

func shapeCommand(side role) command {
	return func(p *plan, a *args) action {
		s := &p.shapes[side]
		s.backends, s.frontends = a.intOption("backends", s.backends), a.intOption("frontends", s.frontends)
		s.media, s.version = strings.ToUpper(a.option("media", s.media)), a.option("version", s.version)
		s.name, s.noBinlog = a.option("name", s.name), s.noBinlog || a.flag("no-binlog")
		return nil
	}
}

func needsCommand(p *plan, a *args) action {
	switch a.oneOf("stand-in", "doris") {
	case "stand-in":
		p.standIn = a.word("the reason")
	case "doris":
		p.minVersion = a.oneOf("3.0", "4.0")
	}
	return nil
}

// patienceCommand changes the bound on the waits that follow.
func patienceCommand(_ *plan, a *args) action {
	patience, err := time.ParseDuration(a.word("a duration"))
	if err != nil {
		a.fail("%v", err)
	}
	return func(_ context.Context, r *run) error { r.patience = patience; return nil }
}
