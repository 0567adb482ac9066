package fe

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/fe/binlog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

// indexJob builds or removes the files of secondary indexes in one partition. It does not hold the table.
type indexJob struct {
	tableJob
	partition     *catalog.Partition
	partitionName string
	base          catalog.Index            // as it was when the job began
	all, altered  []catalog.SecondaryIndex // likewise
	drop          bool
}

func (a *alteration) buildIndex(c syntax.Clause) error {
	t := a.table
	i := catalog.FindSecondary(t.Secondary, c.Name)
	switch {
	case i < 0:
		return refuse("Index[%s] is not exist in table[%s]", c.Name, t.Name)
	case t.Secondary[i].Type == catalog.NgramBloom:
		return refuse("%s index is not needed to build.", catalog.NgramBloom)
	case c.Names != nil && !t.Partitioned():
		return refuse("table %s is not partitioned, cannot build index with partitions.", t.Name)
	}
	index := t.Secondary[i]
	parts := catalog.Filter(t.Select(false), func(p *catalog.Partition) bool { return c.Names == nil || slices.Contains(c.Names, p.Name) })
	for _, j := range a.db.indexJobs {
		if !j.over() && !j.drop && slices.Contains(parts, j.partition) && j.altered[0].ID == index.ID {
			return refuse("partition %s has been built specified index. please check your build stmt.", j.partitionName)
		}
	}
	if err := a.checkNoTempPartitions(); err != nil {
		return err
	}
	a.startIndexJobs(parts, []catalog.SecondaryIndex{index}, false)
	return nil
}

func (a *alteration) startIndexJobs(parts []*catalog.Partition, altered []catalog.SecondaryIndex, drop bool) {
	c, t := a.Cluster, a.table
	for _, p := range parts {
		j := &indexJob{
			tableJob: a.newTableJob(), partition: p, partitionName: p.Name, base: *t.Base(),
			all: slices.Clone(t.Secondary), altered: altered, drop: drop,
		}
		j.state, j.watershed, a.db.indexJobs = jobWaitingTxn, c.nextTxnID(), append(a.db.indexJobs, j)
		c.recordIndexJob(j)
		c.spawn(func() {
			err := c.runIndexJob(j)
			if errors.Is(err, context.Canceled) {
				return
			}
			if j.state, j.ended = jobFinished, time.Now(); err != nil {
				j.state, j.message = jobCancelled, catalog.Message(err)
			}
			c.recordIndexJob(j)
		})
	}
}

func (c *Cluster) runIndexJob(j *indexJob) error {
	if err := c.holdJob(&j.tableJob, func() bool { return len(j.earlierLoads()) == 0 }); err != nil {
		return err
	}
	if !j.table.Has(j.partition) {
		return refuse("partition %d does not exist", j.partition.ID)
	}
	j.state = jobRunning
	b := c.newBatch()
	for tablet, r := range replicasOf(j.partition, j.base.ID) {
		b.require(r.Backend, agent.Task{Type: agent.TaskAlterIndex, AlterIndex: &agent.AlterIndexRequest{TabletID: tablet.ID}})
	}
	return c.holdForTasks(&j.tableJob, b)
}

func (c *Cluster) recordIndexJob(j *indexJob) {
	ended := int64(-1)
	if j.over() {
		ended = j.ended.UnixMilli()
	}
	c.record(j.db, j.table, wire.BinlogIndexChangeJob, fields{
		"jobId": j.id, "jobState": j.state, "dbId": j.db.ID, "tableId": j.table.ID, "tableName": j.tableName,
		"partitionId": j.partition.ID, "partitionName": j.partitionName, "errMsg": j.message, "createTimeMs": j.created.UnixMilli(),
		"finishedTimeMs": ended, "watershedTxnId": j.watershed, "isDropOp": j.drop, "alterInvertedIndexes": c.spelling().Secondary(j.altered),
		"originIndexId": j.base.ID, "invertedIndexBatchTask": fields{}, "timeoutMs": tableJobTimeout * 1000, "clsname": "",
		"sv": j.base.SchemaVersion, "cols": binlog.Columns(j.base.Columns), "idxs": c.spelling().Secondary(j.all),
	})
}

func (s *stmt) showBuildIndex() (*result, error) {
	db, err := s.database(s.DB)
	if err != nil {
		return nil, err
	}
	r := newResult("JobId TableName PartitionName AlterInvertedIndexes CreateTime FinishTime TransactionId State Msg Progress")
	for _, j := range db.indexJobs {
		verb := "[ADD "
		if j.drop {
			verb = "[DROP "
		}
		var altered strings.Builder
		for _, ix := range j.altered {
			altered.WriteString(verb + ix.SQL(s.release()) + "], ")
		}
		r.add(j.id, j.tableName, j.partitionName, altered.String(), jobTime(j.created), jobTime(j.ended), j.watershed, j.state, j.message, nil)
	}
	return r, nil
}
