package fe

import (
	"fmt"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

// publishing is a committed transaction's way to being visible. Its tasks go out at once,
// but it becomes visible only when it heads the queue of each of its partitions.
type publishing struct {
	missed    map[*catalog.Replica]int // replicas that the commit left out
	tasks     []*task
	waiting   map[*task]bool
	succeeded map[published]bool
	deltaRows map[published]int64
}

// published is a replica's share of a sub-transaction.
type published struct{ subID, tablet, backend int64 }

// slowPublish is how long a quorum waits for the backends that have not answered.
const slowPublish = 30 * time.Second

func (c *Cluster) startPublishing(tx *txn) {
	c.journal()
	tx.state, tx.committedAt = committed, time.Now()
	tx.waiting, tx.succeeded, tx.deltaRows = map[*task]bool{}, map[published]bool{}, map[published]int64{}
	requests := map[taskKey]*agent.PublishRequest{}
	for i := range tx.writes {
		w := &tx.writes[i]
		p := w.partition
		p.Committed++
		if w.version = p.Committed; len(c.queues[p]) == 0 || c.queues[p][len(c.queues[p])-1] != tx {
			c.queues[p] = append(c.queues[p], tx)
		}
		for tablet, r := range allReplicas(p) {
			key, version := taskKey{r.Backend, agent.TaskPublish, w.subID}, agent.PartitionVersion{PartitionID: p.ID, Version: w.version}
			if requests[key] == nil {
				requests[key] = &agent.PublishRequest{TxnID: w.subID}
				tx.tasks = append(tx.tasks, c.publishTask(tx, key, requests[key]))
			}
			if request := requests[key]; !slices.Contains(request.Partitions, version) {
				request.Partitions = append(request.Partitions, version)
			}
			if at := c.tablets[tablet.ID]; at != nil && at.index == w.table.Base().ID {
				requests[key].BaseTabletIDs = append(requests[key].BaseTabletIDs, tablet.ID)
			}
		}
	}
	c.sendPublish(tx)
	c.advance(tx)
}

func (c *Cluster) publishTask(tx *txn, key taskKey, request *agent.PublishRequest) *task {
	t := &task{Task: agent.Task{Type: key.kind, Signature: key.signature, Publish: request}, backend: c.backend(key.backend), fragile: true}
	t.finish = func(result *agent.FinishTaskRequest) bool {
		for tablet := range result.SuccTablets {
			tx.succeeded[published{key.signature, tablet, key.backend}] = true
		}
		for _, tablets := range result.DeltaRows {
			for tablet, rows := range tablets {
				id := published{subID: key.signature, tablet: tablet}
				tx.deltaRows[id] += rows // Doris counts every replica
			}
		}
		if delete(tx.waiting, t); len(tx.waiting) == 0 {
			c.advance(tx)
		}
		return true
	}
	return t
}

func (c *Cluster) sendPublish(tx *txn) {
	for _, t := range tx.tasks {
		if t.backend.alive && !tx.waiting[t] {
			tx.waiting[t] = true
			c.submit(t)
		}
	}
}

// advance makes a transaction visible if it can be, and then those that waited for it.
func (c *Cluster) advance(first *txn) {
	for next := []*txn{first}; len(next) > 0; next = next[1:] {
		tx := next[0]
		if tx.state != committed || !c.publishable(tx) {
			continue
		}
		for _, w := range tx.writes {
			queue := c.queues[w.partition]
			if i := slices.Index(queue, tx); i == 0 {
				queue = queue[1:]
			} else if i > 0 {
				queue = slices.Delete(queue, i, i+1)
			}
			if c.queues[w.partition] = queue; len(queue) == 0 {
				delete(c.queues, w.partition)
			} else {
				next = append(next, queue[0])
			}
		}
		c.makeVisible(tx)
	}
}

// liveWrites leaves out the partitions that were dropped since the commit.
func (c *Cluster) liveWrites(tx *txn) []write {
	return catalog.Filter(tx.writes, func(w write) bool { return c.exists(tx.db, w.table) && w.table.Has(w.partition) })
}

func (c *Cluster) publishable(tx *txn) bool {
	age := time.Since(tx.committedAt)
	for t := range tx.waiting {
		if t.backend.alive && age < slowPublish {
			return false
		}
	}
	for _, w := range c.liveWrites(tx) {
		if c.queues[w.partition][0] != tx {
			tx.problem = fmt.Sprintf("wait for publishing partition %d version %d. self version: %d. table %d", w.partition.ID, w.partition.Visible+1, w.version, w.table.ID)
			return false
		}
		needed := w.table.Quorum(w.partition)
		if age > c.seconds("publish_wait_time_second") {
			needed = 1
		}
		if tx.problem = tx.shortfall(w, needed); tx.problem != "" {
			return false
		}
	}
	return true
}

// shortfall describes a tablet that too few replicas have published, if there is one.
func (tx *txn) shortfall(w write, needed int) string {
	for _, index := range w.indexes {
		for _, tablet := range w.partition.Tablets[index] {
			good := len(catalog.Filter(tablet.Replicas, func(r *catalog.Replica) bool {
				return r.Version >= w.version || r.LastFailed == 0 && tx.succeeded[published{w.subID, tablet.ID, r.Backend}]
			}))
			if good < needed {
				return fmt.Sprintf("publish on tablet %d failed. succeed replica num %d < load required replica num %d. table: %d, partition: %d, publish version: %d",
					tablet.ID, good, needed, w.table.ID, w.partition.ID, w.version)
			}
		}
	}
	return ""
}

// retryPublishing gives another chance to the transaction at the head of each queue.
func (c *Cluster) retryPublishing(now time.Time) {
	for _, queue := range c.queues {
		tx := queue[0]
		if c.advance(tx); tx.state == committed && now.Sub(tx.committedAt) > round {
			c.sendPublish(tx)
		}
	}
}

func (c *Cluster) makeVisible(tx *txn) {
	writes := c.liveWrites(tx)
	tx.db.txns.end(tx, visible)
	for _, w := range writes {
		w.partition.Visible, w.partition.VisibleTime = w.version, tx.ended
		for _, index := range w.indexes {
			for tablet, r := range replicasOf(w.partition, index) {
				if r.Published(w.version, tx.succeeded[published{w.subID, tablet.ID, r.Backend}]); r.LastFailed != 0 {
					c.damaged[r] = c.tablets[tablet.ID]
				}
			}
		}
	}
	for t := range tx.waiting {
		delete(c.tasks, t.key())
	}
	c.recordUpsert(tx, writes)
	tx.writes, tx.publishing = nil, publishing{missed: tx.missed}
}
