package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// Config chooses a rig. With only Binary set, each scenario gets fresh stand-in clusters.
// Each pair is the source's, then the target's.
type Config struct {
	Binary     string              // the dorisync to test
	Versions   [2]string           // that stand-ins act as; empty is current
	FEHomes    [2]string           // run real FEs from these folders
	Addresses  [2]*compare.Address // use clusters that are running
	Patience   time.Duration       // bounds each wait; a minute by default
	Dawdle     time.Duration       // bounds a random pause before each line, which shows up a script that races the daemon
	TargetOnly bool                // the cases all stream from servers, so no source cluster is started
}

// ConfigFromEnv reads the DORISYNC_ variables that docs/testing.md lists.
func ConfigFromEnv() (Config, error) {
	env := func(name string) string { return os.Getenv("DORISYNC_" + name) }
	c := Config{
		Binary:   env("BIN"),
		Versions: [2]string{env("SOURCE_VERSION"), env("TARGET_VERSION")},
		FEHomes:  [2]string{env("FE_HOME"), cmp.Or(env("TARGET_FE_HOME"), env("FE_HOME"))},
	}
	for name, into := range map[string]*time.Duration{"PATIENCE": &c.Patience, "DAWDLE": &c.Dawdle} {
		var err error
		if *into, err = time.ParseDuration(cmp.Or(env(name), "0s")); err != nil {
			return c, fmt.Errorf("DORISYNC_%s: %w", name, err)
		}
	}
	if env("SOURCE")+env("TARGET") == "" {
		return c, nil
	}
	for side, name := range []string{"SOURCE", "TARGET"} {
		if c.Addresses[side] = parseAddress(env(name)); c.Addresses[side] == nil {
			return c, fmt.Errorf("DORISYNC_%s: want [user[:password]@]host:query_port/rpc_port, such as 127.0.0.1:9030/9020", name)
		}
	}
	return c, nil
}

func parseAddress(text string) *compare.Address {
	u, err := url.Parse("doris://" + text)
	if err != nil {
		return nil
	}
	a := &compare.Address{Host: u.Hostname(), User: u.User.Username()}
	a.Password, _ = u.User.Password()
	a.QueryPort, _ = strconv.Atoi(u.Port())
	a.RPCPort, _ = strconv.Atoi(strings.TrimPrefix(u.Path, "/"))
	if a.Host == "" || a.QueryPort <= 0 || a.RPCPort <= 0 {
		return nil
	}
	return a
}

// rigTags are the conditions that a rig can make true.
var rigTags = []string{"old", "real-backends"}

// Rig runs scenarios, several at a time.
type Rig struct {
	config      Config
	stores      dbserver.Pool
	shared      [2]*cluster  // nil when each scenario has its own
	turn        sync.RWMutex // held for writing by a scenario that needs the shared clusters to itself
	serverTurns sync.Map     // the same for each server of stores, which are sources too
}

// A cluster is a sandbox of ours, or one that we only have the address of.
type cluster struct {
	box     *sandbox.Cluster
	given   compare.Address
	shape   shape
	realBEs bool
	lasting bool // it outlives a scenario
}

func (c *cluster) frontend(i int) compare.Address {
	if c.box == nil {
		return c.given
	}
	fe := c.box.Frontends()[i]
	return compare.Address{Host: fe.Host, QueryPort: fe.QueryPort, RPCPort: fe.RPCPort}
}

func (c *cluster) master() compare.Address {
	if c.box == nil {
		return c.given
	}
	return c.frontend(c.box.Master())
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// Open starts the clusters that the scenarios will share, if any.
func Open(ctx context.Context, config Config) (*Rig, error) {
	config.Patience = cmp.Or(config.Patience, time.Minute)
	rig := &Rig{config: config}
	backends := 3
	if config.TargetOnly {
		backends = 1 // since each counts a fault's loads by itself
	}
	var group errgroup.Group
	for side, media := range []string{"HDD,SSD", "HDD"} {
		if config.TargetOnly && role(side) == source {
			continue
		}
		group.Go(func() (err error) {
			if config.Addresses[source] != nil {
				rig.shared[side], err = attach(ctx, *config.Addresses[side])
			} else if config.FEHomes[source] != "" {
				rig.shared[side], err = launch(ctx, shape{backends: backends, frontends: 1, media: media}, config.FEHomes[side])
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, errors.Join(err, rig.Close())
	}
	return rig, nil
}

func launch(ctx context.Context, s shape, feHome string) (*cluster, error) {
	box, err := sandbox.Start(ctx, sandbox.Options{
		Backends: s.backends, Frontends: s.frontends, Version: s.version, FEHome: feHome,
		Media: strings.Split(cmp.Or(s.media, "HDD"), ","),
	})
	if err != nil {
		return nil, err
	}
	return &cluster{box: box, shape: s, lasting: feHome != ""}, nil
}

func attach(ctx context.Context, a compare.Address) (*cluster, error) {
	oracle, err := compare.Open(ctx, a)
	if err != nil {
		return nil, err
	}
	defer oracle.Close()
	backends, err := oracle.Backends(ctx)
	return &cluster{given: a, shape: shape{backends: len(backends), frontends: 1, media: "HDD"}, realBEs: oracle.Select, lasting: true}, err
}

// Close stops the clusters that Open started, and the servers of the stores.
func (rig *Rig) Close() error { return errors.Join(closeClusters(rig.shared), rig.stores.Close()) }

func closeClusters(clusters [2]*cluster) (err error) {
	for _, c := range slices.Compact(clusters[:]) {
		if c != nil && c.box != nil {
			err = errors.Join(err, c.box.Close())
		}
	}
	return err
}

func (rig *Rig) String() string {
	switch c := rig.shared[target]; {
	case c == nil:
		v := rig.config.Versions
		return fmt.Sprintf("stand-in FEs (%s to %s)", cmp.Or(v[source], "current"), cmp.Or(v[target], "current"))
	case c.box != nil:
		return "real FEs with sandbox BEs"
	case c.realBEs:
		return "running clusters with real BEs"
	}
	return "running clusters with sandbox BEs"
}

func (rig *Rig) tags() []string {
	switch {
	case rig.shared[source] != nil && rig.shared[source].realBEs:
		return []string{"real-backends"}
	case rig.config.Versions[source] != "":
		return []string{"old"}
	}
	return nil
}

// Skip is the error of a case that a rig cannot run. It is the reason.
type Skip string

func (s Skip) Error() string { return string(s) }

// unfit returns why the rig cannot run a plan, or nothing.
func (rig *Rig) unfit(p *plan) Skip {
	c := rig.shared[source]
	if c == nil {
		for _, version := range rig.config.Versions {
			if version != "" && version < p.minVersion {
				return Skip("needs Doris " + p.minVersion)
			}
		}
		return ""
	}
	switch {
	case p.standIn != "":
		return Skip("needs stand-in FEs: " + p.standIn)
	case p.sandboxBEs && c.realBEs:
		return "needs sandbox BEs"
	case p.control && c.box == nil:
		return "stops or adds nodes, which belong to another process"
	}
	for side, want := range p.shapes {
		switch has := rig.shared[side].shape; {
		case want.version != "":
			return Skip(fmt.Sprintf("needs a %s that acts as Doris %s", role(side), want.version))
		case want.backends > has.backends, want.frontends > has.frontends:
			return Skip(fmt.Sprintf("needs more nodes on the %s", role(side)))
		case want.media != "" && want.media != has.media:
			return Skip(fmt.Sprintf("needs a %s with the disks %s", role(side), want.media))
		}
	}
	return ""
}

// lend returns the clusters for one case, and the function that gives them back.
func (rig *Rig) lend(ctx context.Context, p *plan, k kind) (clusters [2]*cluster, release func() error, err error) {
	if rig.shared[source] == nil {
		clusters, err = rig.fresh(ctx, p.shapes, k)
		return clusters, func() error { return closeClusters(clusters) }, err
	}
	if clusters = rig.shared; k.oneCluster {
		clusters[target] = clusters[source]
	}
	unlock := take(&rig.turn, p.exclusive)
	return clusters, func() error { unlock(); return nil }, nil
}

// take locks a turn, alone or along with others, and returns what ends it.
func take(turn *sync.RWMutex, alone bool) (unlock func()) {
	lock := turn.RLocker()
	if alone {
		lock = turn
	}
	lock.Lock()
	return lock.Unlock
}

func (rig *Rig) fresh(ctx context.Context, shapes [2]shape, k kind) (clusters [2]*cluster, err error) {
	for side, s := range shapes {
		if role(side) == target && k.oneCluster {
			clusters[target] = clusters[source]
			break
		}
		s.version = cmp.Or(s.version, rig.config.Versions[side])
		if clusters[side], err = launch(ctx, s, ""); err != nil {
			return clusters, errors.Join(err, closeClusters(clusters))
		}
	}
	return clusters, nil
}

// mixedVersions reports whether the two sides may be of different versions of Doris.
func (rig *Rig) mixedVersions(clusters [2]*cluster) bool {
	return clusters[source].shape.version != clusters[target].shape.version ||
		rig.config.FEHomes[source] != rig.config.FEHomes[target] || clusters[source].box == nil
}
