package be

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/tablet"
)

// How long a publish waits for the versions before it, on merge-on-write tablets.
const publishPatience = 2 * time.Second

// publish names every local tablet of the partitions as having the version or not, which also
// answers a repeat. An error makes the FE send the task again.
func (p *process) publish(req *agent.PublishRequest, result *agent.FinishTaskRequest) error {
	result.SuccTablets, result.ErrorTabletIDs, result.DeltaRows = map[int64]int64{}, []int64{}, map[int64]map[int64]int64{}
	deadline := time.Now().Add(publishPatience)
	var failed error
	for _, partition := range req.Partitions {
		for _, t := range p.tablets.inPartition(partition.PartitionID) {
			key := txnKey{req.TxnID, partition.PartitionID, t.ID}
			entry, _ := p.txns.get(key)
			if entry.staged != nil {
				failed = cmp.Or(failed, p.publishTablet(key, t, partition.Version, deadline))
			}
			if !t.Has(partition.Version) {
				if !t.Unfilled() { // else the load is older than the tablet, and the alter brings its rows
					result.ErrorTabletIDs = append(result.ErrorTabletIDs, t.ID)
				}
				continue
			}
			p.txns.remove(key)
			result.SuccTablets[t.ID] = 0
			if entry.staged != nil && slices.Contains(req.BaseTabletIDs, t.ID) {
				if result.DeltaRows[entry.scope.TableID] == nil {
					result.DeltaRows[entry.scope.TableID] = map[int64]int64{}
				}
				result.DeltaRows[entry.scope.TableID][t.ID] = int64(len(entry.staged.Rowset.Rows))
			}
		}
	}
	return failed
}

func (p *process) publishTablet(key txnKey, t *tablet.Tablet, version int64, deadline time.Time) error {
	if err := p.faults.pass(p.ctx, agent.Publish, t.Scope()); err != nil {
		return err
	}
	entry, _ := p.txns.get(key) // a repeated ingest may have discarded the rowset during a hold
	if entry.staged == nil {
		return fmt.Errorf("could not find related rowset for tablet %d, txn id %d", t.ID, key.txn)
	}
	if t.Publish(version, entry.staged); t.Has(version) {
		return nil
	}
	ctx, cancel := context.WithDeadline(p.ctx, deadline)
	defer cancel()
	if !t.Await(ctx, version) {
		return fmt.Errorf("version not continuous for merge-on-write tablet %d: cannot publish %d yet", t.ID, version)
	}
	return nil
}
