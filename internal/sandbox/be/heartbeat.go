package be

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
)

const (
	// The FE repeats failed tasks in answer to task reports, so these come far more often than
	// in Doris. Disks and tablets are in every tenth round.
	reportInterval  = 500 * time.Millisecond
	fullReportEvery = 10
	reportRetry     = 20 * time.Millisecond

	diskSize = 1 << 40
)

func (p *process) heartbeatService() *wire.Server {
	s := new(wire.Server)
	wire.Handle(s, "heartbeat", func(_ context.Context, master *agent.MasterInfo) (*agent.HeartbeatResult, error) {
		return &agent.HeartbeatResult{Status: statusOf(p.follow(master)), Info: agent.BackendInfo{
			BePort: int32(p.ports[thriftPort]), HTTPPort: int32(p.ports[httpPort]), BrpcPort: int32(p.ports[brpcPort]),
			Version:   "doris-" + cmp.Or(p.config.Version, "0.0") + ".0-sandbox",
			StartTime: p.started.UnixMilli(), Memory: 8 << 30,
		}}, nil
	})
	return s
}

func (p *process) follow(master *agent.MasterInfo) error {
	known := p.master.Load()
	switch first := known.Address.Port == 0; {
	case !first && master.ClusterID != known.ClusterID:
		return fmt.Errorf("invalid cluster id. ignore. Record cluster id =%d, invalid cluster_id=%d", known.ClusterID, master.ClusterID)
	case !first && master.Address != known.Address && master.Epoch <= known.Epoch:
		return fmt.Errorf("epoch is not greater than local. ignore heartbeat. local epoch: %d, received epoch: %d", known.Epoch, master.Epoch)
	}
	p.master.Store(master)
	if master.Address != known.Address || master.Epoch != known.Epoch {
		select {
		case p.newMaster <- struct{}{}:
		default:
		}
	}
	return nil
}

func (p *process) reportLoop() {
	pause := reportInterval
	for round := 0; ; round++ {
		select {
		case <-p.ctx.Done():
			return
		case <-p.newMaster:
			round, pause = 0, reportRetry
		case <-time.After(pause):
		}
		if err := p.report(round%fullReportEvery == 0); err != nil {
			// A master knows this BE's ports only once it has handled the heartbeat's reply.
			p.log.Debug("a report failed", "error", err)
			round, pause = -1, min(2*pause, reportInterval)
		} else {
			pause = reportInterval
		}
	}
}

func (p *process) report(full bool) error {
	reports := []func() agent.ReportRequest{p.diskReport, p.tabletReport, p.taskReport}
	if !full {
		reports = reports[2:]
	}
	for _, build := range reports {
		req := build()
		req.Backend = p.identity()
		if err := tellMaster(p.ctx, p, p.agentRPC, "report", &req); err != nil {
			return err
		}
	}
	return nil
}

func (b *Backend) identity() wire.Backend {
	return wire.Backend{
		Host:   cmp.Or(b.master.Load().BackendIP, b.config.Host),
		BePort: int32(b.ports[thriftPort]), HTTPPort: int32(b.ports[httpPort]), Alive: true,
	}
}

// disk returns the disk of that medium, or else the first.
func (b *Backend) disk(medium agent.Medium) agent.Disk {
	i := max(0, slices.Index(b.config.Media, medium))
	disk := agent.Disk{RootPath: "/storage" + strconv.Itoa(i), Total: diskSize, Available: diskSize, Healthy: true, Medium: b.config.Media[i]}
	hash := fnv.New64a()
	hash.Write([]byte(b.HeartbeatAddr() + disk.RootPath))
	disk.PathHash = int64(hash.Sum64() >> 1)
	return disk
}

func (p *process) diskReport() agent.ReportRequest {
	req := agent.ReportRequest{Disks: map[string]agent.Disk{}, Cores: 1, Executors: 1}
	for _, medium := range p.config.Media {
		disk := p.disk(medium)
		req.Disks[disk.RootPath] = disk
	}
	return req
}

func (p *process) taskReport() agent.ReportRequest {
	return agent.ReportRequest{Tasks: p.tasks.list()}
}

func (p *process) tabletReport() agent.ReportRequest {
	// The counter comes first, so that the FE discards a list that a new tablet has overtaken.
	req := agent.ReportRequest{ReportVersion: p.reportVersion.Add(1), Tablets: map[int64]agent.TabletReport{}}
	expired := p.txns.expired()
	for _, t := range p.tablets.all() {
		info := p.describe(t)
		info[0].TxnIDs = expired[t.ID]
		req.Tablets[t.ID] = agent.TabletReport{Infos: info}
	}
	return req
}

func (p *process) tabletStats(context.Context, *struct{}) (*agent.TabletStatResult, error) {
	res := &agent.TabletStatResult{Unused: map[int64]agent.TabletStat{}, Stats: []agent.TabletStat{}}
	for _, t := range p.tablets.all() {
		info := t.Info()
		res.Stats = append(res.Stats, agent.TabletStat{
			TabletID: t.ID, DataSize: info.DataSize, RowCount: info.RowCount, VersionCount: info.VersionCount, VisibleVersion: info.Version,
		})
	}
	return res, nil
}

// handleIdleCalls answers a real FE's regular questions about features that are not imitated.
func handleIdleCalls(s *wire.Server) {
	wire.Handle(s, "publish_topic_info", func(context.Context, *struct{}) (*agent.Result, error) {
		return &agent.Result{}, nil
	})
	wire.Handle(s, "get_stream_load_record", func(context.Context, *int64) (*agent.Boxed[map[string]struct{}], error) {
		return &agent.Boxed[map[string]struct{}]{Value: map[string]struct{}{}}, nil
	})
	wire.Handle(s, "get_dictionary_status", func(context.Context, *[]int64) (*agent.Boxed[[]struct{}], error) {
		return &agent.Boxed[[]struct{}]{Value: []struct{}{}}, nil
	})
}
