package fe

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

const backendTimeout = 30 * time.Second

type backend struct {
	id        int64
	heartbeat wire.Address
	tag       string
	info      agent.BackendInfo
	alive     bool
	lastSeen  time.Time
	failure   string
	disks     map[string]agent.Disk
	placed    int // replicas ever put here

	outbox     []*task
	send, beat chan struct{}
}

func (b *backend) describe() wire.Backend {
	return wire.Backend{Host: b.heartbeat.Host, BePort: b.info.BePort, HTTPPort: b.info.HTTPPort, BrpcPort: b.info.BrpcPort, Alive: b.alive, ID: b.id}
}

func (b *backend) httpAddress() string {
	return wire.Address{Host: b.heartbeat.Host, Port: b.info.HTTPPort}.String()
}

func agentMedium(name string) agent.Medium {
	if name == catalog.SSD {
		return agent.SSD
	}
	return agent.HDD
}

// diskCount counts the disks of a medium, or with none given, all.
func (b *backend) diskCount(medium string) int {
	return len(catalog.Filter(slices.Collect(maps.Values(b.disks)), func(d agent.Disk) bool { return medium == "" || d.Medium == agentMedium(medium) }))
}

func (c *Cluster) backend(id int64) *backend {
	return catalog.Find(c.backends, func(b *backend) bool { return b.id == id })
}

func (c *Cluster) reporter(from wire.Backend) *backend {
	return catalog.Find(c.backends, func(b *backend) bool { return b.heartbeat.Host == from.Host && b.info.BePort == from.BePort })
}

func (c *Cluster) liveBackends() []*backend {
	return catalog.Filter(c.backends, func(b *backend) bool { return b.alive })
}

func (s *stmt) addBackends() error {
	for _, address := range s.Names {
		host, portText, _ := net.SplitHostPort(address)
		port, err := strconv.ParseUint(portText, 10, 16)
		if ip := net.ParseIP(host); err != nil || ip == nil || !ip.IsLoopback() {
			return refuse("Invalid host port: %s. The sandbox takes only a loopback address and a port", address)
		}
		if s.backendAt(address) != nil {
			return refuse("Same backend already exists[%s]", address)
		}
		b := &backend{
			id: s.nextID(), heartbeat: wire.Address{Host: host, Port: int32(port)}, tag: cmp.Or(s.Props["tag.location"], catalog.DefaultTag),
			send: make(chan struct{}, 1), beat: make(chan struct{}, 1),
		}
		s.backends = append(s.backends, b)
		s.wg.Go(func() { s.watch(b) })
		s.wg.Go(func() { s.deliver(b) })
	}
	return nil
}

func (c *Cluster) backendAt(address string) *backend {
	return catalog.Find(c.backends, func(b *backend) bool {
		return b.heartbeat.String() == address || strconv.FormatInt(b.id, 10) == address
	})
}

func (s *stmt) modifyBackends() error {
	for _, address := range s.Names {
		b := s.backendAt(address)
		if b == nil {
			return refuse("backend does not exists[%s]", address)
		}
		b.tag = cmp.Or(s.Props["tag.location"], b.tag)
	}
	return nil
}

// watch sends a backend its heartbeats.
func (c *Cluster) watch(b *backend) {
	for {
		c.locked(func() { c.checkPulse(b) })
		select {
		case <-c.ctx.Done():
			return
		case <-b.beat:
		case <-time.After(round):
		}
	}
}

func (c *Cluster) checkPulse(b *backend) {
	if c.term.Err() != nil {
		return
	}
	master := agent.MasterInfo{
		Address: *c.masterAddress(), ClusterID: c.id, Epoch: c.epoch, Token: c.token, BackendIP: b.heartbeat.Host,
		HTTPPort: int32(c.frontends[c.master].ports.HTTP), BackendID: b.id,
	}
	var reply *agent.HeartbeatResult
	var err error
	c.outside(func() { reply, err = callBackend[agent.HeartbeatResult](c, b.heartbeat, "heartbeat", &master) })
	if err == nil && reply.Status.Code != wire.OK {
		err = refuse("%s", reply.Status.Text())
	}
	if b.alive = err == nil; !b.alive {
		b.failure = err.Error()
		return
	}
	if b.info.StartTime != 0 && b.info.StartTime != reply.Info.StartTime {
		c.abortCoordinated(b)
	}
	b.info, b.lastSeen, b.failure = reply.Info, time.Now(), ""
}

// callBackend tries twice, as the first connection may be from before a restart.
func callBackend[Res, Req any](c *Cluster, to wire.Address, method string, req *Req) (*Res, error) {
	ctx, cancel := context.WithTimeout(c.ctx, backendTimeout)
	defer cancel()
	if reply, err := wire.Call[Res](ctx, c.client, to.String(), method, req); err == nil {
		return reply, nil
	}
	return wire.Call[Res](ctx, c.client, to.String(), method, req)
}

func (f *frontend) report(ctx context.Context, req *agent.ReportRequest) (*agent.Result, error) {
	c := f.cluster
	// A backend reports as soon as it has a heartbeat, and can overtake its own reply.
	for wait := time.Millisecond; c.reporter(req.Backend) == nil && wait < round; wait *= 2 {
		c.awaitFor(ctx, wait, nil)
	}
	b := c.reporter(req.Backend)
	switch {
	case b == nil:
		return nil, failure{wire.InternalError, fmt.Sprintf("backend[%s:%d] does not exist.", req.Backend.Host, req.Backend.BePort)}
	case req.Disks != nil:
		b.disks = req.Disks
	case req.Tasks != nil:
		c.noteRunning(b, req.Tasks)
	default:
		c.noteTablets(b, req.Tablets)
	}
	return &agent.Result{}, nil
}

// chooseBackends picks the backends for one tablet, the least used first. medium is
// empty if any will do.
func (c *Cluster) chooseBackends(replicas catalog.Allocation, medium string) (chosen []*backend, err error) {
	for _, tag := range slices.Sorted(maps.Keys(replicas)) {
		tagged := catalog.Filter(c.backends, func(b *backend) bool { return b.tag == tag })
		fit := catalog.Filter(tagged, func(b *backend) bool { return b.alive && b.diskCount(medium) > 0 })
		if live := len(c.liveBackends()); live < replicas.Total() && tag == catalog.DefaultTag {
			return nil, refuse("replication num should be less than the number of available backends. "+
				"replication num is %d, available backend num is %d", replicas.Total(), live)
		}
		if len(fit) < replicas[tag] {
			return nil, tooFewBackends(tag, tagged, replicas[tag], medium)
		}
		slices.SortStableFunc(fit, func(a, b *backend) int { return a.placed - b.placed })
		chosen = append(chosen, fit[:replicas[tag]]...)
	}
	return chosen, nil
}

func tooFewBackends(tag string, tagged []*backend, wanted int, medium string) error {
	disks := func(b *backend, medium string) string {
		if n := b.diskCount(medium); n > 0 {
			return fmt.Sprintf("{ok=%d,}", n)
		}
		return "{}"
	}
	details := catalog.Join(tagged, ", ", func(b *backend) string {
		return fmt.Sprintf("[backendId=%d, host=%s, hdd disks count=%s, ssd disk count=%s]", b.id, b.heartbeat.Host, disks(b, catalog.HDD), disks(b, catalog.SSD))
	})
	return refuse("Failed to find enough backend, please check the replication num,replication tag and storage medium and "+
		"avail capacity of backends or maybe all be on same host. Backends details: backends with tag %[1]s is [%[2]s], \n"+
		"Create failed replications:\nreplication tag: %[1]s, replication num: %[3]d, storage medium: %[4]s",
		tagText(tag), details, wanted, cmp.Or(medium, "null"))
}

func tagText(tag string) string { return `{"location" : "` + tag + `"}` }
