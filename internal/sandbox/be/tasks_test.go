package be

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/loopback"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

func snapshotTask(version int64) agent.Task {
	return agent.Task{Type: agent.TaskMakeSnapshot, Snapshot: &agent.SnapshotRequest{TabletID: tabletID, SchemaHash: 7, Version: version}}
}

func TestRestore(t *testing.T) {
	source, target := newCluster(t, 1), newCluster(t, 1)
	source.load(2, "1=a")
	source.load(3, "1=b")
	target.load(2, "9=z")
	remote, local := source.mustRun(0, snapshotTask(2)).SnapshotPath, target.mustRun(0, snapshotTask(0)).SnapshotPath
	dir := fmt.Sprintf("/%d/7", tabletID)
	download := func(token string) wire.Status {
		return target.run(0, agent.Task{Type: agent.TaskDownload, Download: &agent.DownloadRequest{Snapshots: []agent.RemoteSnapshot{{
			LocalTabletID: tabletID, LocalPath: local + dir, RemotePath: remote + dir, RemoteToken: token,
			RemoteAddress: wire.Address{Host: loopback.Host, Port: int32(source.backends[0].ports[httpPort])},
		}}}}).Status
	}
	refused := download("guess")
	if target.expectStatus(refused, wire.HTTPError, "401"); strings.Contains(refused.Text(), "guess") {
		t.Errorf("the token is in %q", refused.Text())
	}
	target.expectStatus(download("secret"), wire.OK, "")
	target.expectRows(0, "9=z")

	move := agent.Task{Type: agent.TaskMove, Move: &agent.MoveRequest{TabletID: tabletID, Source: local + dir}}
	target.mustRun(0, move)
	target.expectRows(0, "1=a")
	target.load(3, "1=c")
	target.mustRun(0, move)
	target.expectRows(0, "1=c")

	if got := source.stats(0); got.Snapshots != 1 || got.SnapshotDownloads != 1 {
		t.Errorf("the source counts %+v", got)
	}
	source.expectStatus(ask[agent.AgentResult](source, source.backends[0].ThriftAddr(), "release_snapshot", &remote).Status, wire.OK, "")
	target.expectStatus(download("secret"), wire.HTTPError, "404")
}

func TestBackupRefusals(t *testing.T) {
	c := newCluster(t, 1)
	c.expectStatus(c.run(0, snapshotTask(5)).Status, wire.InternalError, "lacks version 5")
	c.arm(0, agent.Fault{Point: agent.Cooled})
	c.expectStatus(c.run(0, snapshotTask(1)).Status, wire.NotImplemented, "cooldowned")
	c.mustRun(0, agent.Task{Type: agent.TaskDrop, Drop: &agent.DropTabletRequest{TabletID: tabletID}})
	c.expectStatus(c.run(0, snapshotTask(1)).Status, wire.TabletMissing, "not found")
}

func TestWriteNeedsAMajorityAndCloneRepairs(t *testing.T) {
	c := newCluster(t, 3)
	c.arm(2, agent.Fault{Point: agent.Write})
	written, err := c.write(1, "1=a")
	if c.must(err); len(written.CommitInfos) != 2 || !c.publish(0, 1, 2) || c.publish(2, 1, 2) {
		t.Errorf("with one replica failing: %+v", written)
	}
	c.arm(1, agent.Fault{Point: agent.Write})
	if _, err := c.write(2, "1=b"); err == nil || !strings.Contains(err.Error(), "too few replicas") {
		t.Errorf("with two replicas failing: %v", err)
	}

	behind, current := c.backends[1].identity(), c.backends[0].identity()
	cloned := c.mustRun(2, agent.Task{Type: agent.TaskClone, Clone: &agent.CloneRequest{
		TabletID: tabletID, SchemaHash: 7, Version: 2, Sources: []wire.Backend{behind, current},
	}})
	if c.expectRows(2, "1=a"); cloned.Tablets[0].Version != 2 || c.stats(0).Snapshots+c.stats(1).Snapshots != 0 {
		t.Errorf("cloned %+v, and left %+v", cloned.Tablets, c.stats(0))
	}
}

func TestAlter(t *testing.T) {
	c := newCluster(t, 1)
	c.load(2, "1=7 2=x")
	alter := func(id int64, to agent.Column, params ...agent.AlterParam) wire.Status {
		c.mustRun(0, agent.Task{Create: &agent.CreateTabletRequest{
			TabletID: id, BaseTabletID: tabletID, Schema: agent.TabletSchema{KeysType: agent.DuplicateKeys, Columns: []agent.Column{to}},
		}})
		return c.run(0, agent.Task{Alter: &agent.AlterTabletRequest{BaseTabletID: tabletID, NewTabletID: id, Version: 2, Params: params}}).Status
	}
	integer := value.Type{Kind: value.Int}
	c.expectStatus(alter(20, agent.NewColumn(agent.ShadowPrefix+"v", 1, integer)), wire.InternalError, `"x" is not a valid int`)
	c.expectStatus(alter(21, agent.NewColumn("twice", 0, integer),
		agent.AlterParam{Column: "twice", Expr: new(agent.Call("add", agent.Ref("v"), agent.Ref("v")))},
		agent.AlterParam{Column: agent.WhereSign, Expr: new(agent.Call("lt", agent.Ref("k"), agent.Call("length", agent.Call("concat", agent.Ref("v"), agent.Ref("v")))))},
	), wire.OK, "")
	read, err := c.backends[0].Client().Read(t.Context(), agent.ReadRequest{TabletID: 21})
	if c.must(err); fmt.Sprint(read.Version, read.Rows) != "2 [[14]]" {
		t.Errorf("the view has %+v", read)
	}
}

func TestFollowsOnlyANewerMaster(t *testing.T) {
	c := newCluster(t, 1)
	next := &cluster{T: t}
	master := c.master
	master.Address = next.serveFE()
	if err := c.heartbeat(0, master); err == nil {
		t.Error("followed another master of the same epoch")
	}
	master.Epoch++
	c.must(c.heartbeat(0, master))
	c.eventually("the new master gets reports", func() bool {
		next.mu.Lock()
		defer next.mu.Unlock()
		return next.reports > 0
	})
	master.ClusterID++
	if err := c.heartbeat(0, master); err == nil {
		t.Error("followed the master of another cluster")
	}
}
