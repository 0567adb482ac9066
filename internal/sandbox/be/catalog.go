package be

import (
	"maps"
	"slices"
	"sync"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/tablet"
)

// A catalog finds a backend's tablets.
type catalog struct {
	mu          sync.RWMutex
	byID        map[int64]*tablet.Tablet
	byPartition map[int64][]*tablet.Tablet
}

func (c *catalog) get(id int64) (*tablet.Tablet, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if t := c.byID[id]; t != nil {
		return t, nil
	}
	return nil, failure(wire.TabletMissing, "tablet %d not found", id)
}

func (c *catalog) all() []*tablet.Tablet {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.byID))
}

func (c *catalog) inPartition(id int64) []*tablet.Tablet {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Clone(c.byPartition[id])
}

// add returns t, or the tablet that has its id already.
func (c *catalog) add(t *tablet.Tablet) *tablet.Tablet {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byID == nil {
		c.byID, c.byPartition = map[int64]*tablet.Tablet{}, map[int64][]*tablet.Tablet{}
	}
	if c.byID[t.ID] == nil {
		partition := t.Meta().PartitionID
		c.byID[t.ID], c.byPartition[partition] = t, append(c.byPartition[partition], t)
	}
	return c.byID[t.ID]
}

func (c *catalog) remove(t *tablet.Tablet) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byID, t.ID)
	partition := t.Meta().PartitionID
	c.byPartition[partition] = slices.DeleteFunc(c.byPartition[partition], func(other *tablet.Tablet) bool { return other == t })
	if len(c.byPartition[partition]) == 0 {
		delete(c.byPartition, partition)
	}
}

// describe returns t's state as the list of one that reports and task results carry.
func (b *Backend) describe(t *tablet.Tablet) []agent.TabletInfo {
	info := t.Info()
	disk := b.disk(info.Medium)
	info.Medium, info.PathHash = disk.Medium, disk.PathHash
	return []agent.TabletInfo{info}
}
