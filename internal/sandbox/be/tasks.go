package be

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/tablet"
)

const (
	noResult       = -1 // the signature of a task whose result the FE does not want
	finishAttempts = 3
	finishRetry    = 200 * time.Millisecond
)

type taskKey struct {
	kind      agent.TaskType
	signature int64
}

// A taskSet holds the tasks that are running, or whose results are on their way.
type taskSet struct{ running sync.Map }

func (s *taskSet) list() map[agent.TaskType]wire.Set[int64] {
	byType := map[agent.TaskType]wire.Set[int64]{}
	for key := range s.running.Range {
		task := key.(taskKey)
		byType[task.kind] = append(byType[task.kind], task.signature)
	}
	return byType
}

func (p *process) submitTasks(_ context.Context, tasks *[]agent.Task) (*agent.AgentResult, error) {
	for i := range *tasks {
		task := &(*tasks)[i]
		key := taskKey{task.Type, task.Signature}
		if task.Signature != noResult {
			if _, duplicate := p.tasks.running.LoadOrStore(key, nil); duplicate {
				continue
			}
		}
		p.spawn(func() {
			defer p.tasks.running.Delete(key)
			p.runTask(task)
		})
	}
	return &agent.AgentResult{}, nil
}

var errIgnored = errors.New("the sandbox backend has no use for this task")

func (p *process) runTask(task *agent.Task) {
	result := &agent.FinishTaskRequest{Backend: p.identity(), Type: task.Type, Signature: task.Signature}
	err := p.dispatch(task, result)
	if errors.Is(err, errIgnored) || p.ctx.Err() != nil {
		return
	}
	if err != nil {
		p.log.Warn("a task failed", "type", task.Type, "signature", task.Signature, "error", err)
	}
	if task.Signature == noResult {
		return
	}
	result.Status, result.ReportVersion = statusOf(err), p.reportVersion.Load()
	for range finishAttempts {
		// The FE's verdict changes nothing: it repeats a task that it still wants.
		if _, err = callMaster[agent.Result](p.ctx, p, p.agentRPC, "finishTask", result); err == nil || !clock.Slept(p.ctx, finishRetry) {
			return
		}
	}
	p.log.Warn("cannot report a task's result", "type", task.Type, "signature", task.Signature, "error", err)
}

// dispatch runs a task, and adds to result what its type calls for. Any task may come twice.
func (p *process) dispatch(task *agent.Task, result *agent.FinishTaskRequest) error {
	switch {
	case task.Create != nil:
		return p.createTablet(task.Create, result)
	case task.Drop != nil:
		p.dropTablet(task.Drop)
	case task.Publish != nil:
		return p.publish(task.Publish, result)
	case task.ClearTxn != nil:
		p.txns.clear(task.ClearTxn.TxnID, task.ClearTxn.PartitionIDs)
	case task.Push != nil:
		return p.pushDelete(task.Push, result)
	case task.Alter != nil:
		return p.alterTablet(task.Alter)
	case task.AlterIndex != nil:
		_, err := p.tablets.get(task.AlterIndex.TabletID)
		return err
	case task.UpdateMeta != nil:
		return p.updateMeta(task.UpdateMeta)
	case task.GCBinlog != nil:
		p.collectBinlog(task.GCBinlog)
	case task.Snapshot != nil:
		return p.makeSnapshot(task.Snapshot, fmt.Sprint("task", task.Signature), result)
	case task.ReleaseSnapshot != nil:
		return p.snapshots.release(task.ReleaseSnapshot.Path)
	case task.Download != nil:
		return p.download(task.Download, result)
	case task.Move != nil:
		return p.move(task.Move)
	case task.Clone != nil:
		return p.clone(task.Clone, result)
	case task.Migrate != nil:
		return p.migrate(task.Migrate, result)
	case task.CheckConsistency != nil:
		return p.checksum(task.CheckConsistency, result)
	default:
		return errIgnored
	}
	return nil
}

func (p *process) createTablet(req *agent.CreateTabletRequest, result *agent.FinishTaskRequest) error {
	for i := range req.Schema.Columns {
		c := &req.Schema.Columns[i]
		c.Name = strings.TrimPrefix(c.Name, agent.ShadowPrefix)
	}
	t := tablet.New(req)
	if err := p.faults.pass(p.ctx, agent.Create, t.Scope()); err != nil {
		return err
	}
	result.Tablets = p.describe(p.tablets.add(t))
	p.reportVersion.Add(1)
	return nil
}

func (p *process) dropTablet(req *agent.DropTabletRequest) {
	if t, err := p.tablets.get(req.TabletID); err == nil && (req.ReplicaID == 0 || req.ReplicaID == t.Meta().ReplicaID) {
		p.tablets.remove(t)
		p.txns.forgetTablet(t.ID)
	}
}

func (p *process) pushDelete(req *agent.PushRequest, result *agent.FinishTaskRequest) error {
	t, err := p.tablets.get(req.TabletID)
	if err != nil {
		return err
	}
	if req.Type != agent.PushDelete {
		return failure(wire.NotImplemented, "the sandbox backend takes no push but DELETE")
	}
	rowset := &tablet.Rowset{Columns: req.Columns, Conditions: req.Conditions}
	if len(rowset.Columns) == 0 {
		rowset.Columns = t.Meta().Columns
	}
	if err := rowset.Check(); err != nil {
		return failure(invalidArgument, "%v", err)
	}
	p.txns.commit(txnKey{req.TxnID, req.PartitionID, t.ID}, t, t.Stage(rowset))
	result.Tablets = p.describe(t)
	p.reportVersion.Add(1)
	return nil
}

func (p *process) updateMeta(req *agent.UpdateMetaRequest) error {
	for _, info := range req.Tablets {
		t, err := p.tablets.get(info.TabletID)
		if err != nil {
			return err
		}
		t.Update(func(m *tablet.Meta) {
			if info.Binlog != nil {
				m.KeepsBinlog = info.Binlog.Enable
			}
			if info.ReplicaID != 0 {
				m.ReplicaID = info.ReplicaID
			}
		})
	}
	return nil
}

func (p *process) collectBinlog(req *agent.GCBinlogRequest) {
	for _, entry := range req.Tablets {
		if t, err := p.tablets.get(entry.TabletID); err == nil {
			t.DropBinlog(entry.Version)
		}
	}
}

func (p *process) migrate(req *agent.MigrateRequest, result *agent.FinishTaskRequest) error {
	t, err := p.tablets.get(req.TabletID)
	if err != nil {
		return err
	}
	if !slices.Contains(p.config.Media, req.Medium) {
		return errors.New("failed to get a disk of that storage medium")
	}
	t.Update(func(m *tablet.Meta) { m.Medium = req.Medium })
	result.Tablets = p.describe(t)
	return nil
}

func (p *process) checksum(req *agent.CheckConsistencyRequest, result *agent.FinishTaskRequest) error {
	read, err := p.read(p.ctx, agent.ReadRequest{TabletID: req.TabletID, Version: req.Version})
	if err != nil {
		return err
	}
	var sum uint32 // of the rows' own sums, since replicas may hold equal keys in any order
	for _, row := range read.Rows {
		sum += crc32.ChecksumIEEE(fmt.Append(nil, row))
	}
	result.Checksum, result.RequestVersion = new(int64(sum)), req.Version
	return nil
}
