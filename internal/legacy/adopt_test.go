package legacy

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// onClusters runs each case with a rig of its own. The kinds of store take turns, since a
// record means the same in all of them.
func onClusters(t *testing.T, cases map[string]func(*testing.T, *rig)) {
	if testing.Short() {
		t.Skip("it starts clusters")
	}
	t.Parallel()
	for i, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cases[name](t, newRig(t, newStores(t, kinds[i%len(kinds)])))
		})
	}
}

var none job.Copies

func txnData(id, seq int64) fields { return fields{"txn_id": id, "commit_seq": seq} }

func TestAJobAtRestGoesOn(t *testing.T) {
	onClusters(t, map[string]func(*testing.T, *rig){
		"with a backlog of DDL": func(_ *testing.T, r *rig) {
			r.sql(table("c"), table("d"), table("gone"), "INSERT INTO c VALUES (4, 4)", "CREATE VIEW old AS SELECT k FROM c", "CREATE VIEW kept AS SELECT k FROM c")
			r.replicate()
			r.sql("INSERT INTO a VALUES (5, 5), (15, 5)", "ALTER TABLE a RENAME PARTITION p1 first", "TRUNCATE TABLE a PARTITION (p2)", "INSERT INTO a VALUES (16, 6)",
				"ALTER TABLE a RENAME was_a", "ALTER TABLE b RENAME a", "INSERT OVERWRITE TABLE a PARTITION (p1) VALUES (7, 7)", "ALTER TABLE a ADD COLUMN w INT",
				"INSERT INTO gone VALUES (1, 1)", "DROP TABLE gone", plainTable("gone"), "INSERT INTO gone VALUES (2, 2)",
				"INSERT INTO u VALUES (8, 8)", "TRUNCATE TABLE u", "INSERT INTO u VALUES (9, 9)", "DROP VIEW old", "ALTER VIEW kept AS SELECT v FROM c",
				`ALTER TABLE c REPLACE WITH TABLE d PROPERTIES ("swap" = "true")`, "ALTER TABLE d DROP PARTITION p1",
				`ALTER TABLE d ADD PARTITION p1 VALUES [("0"), ("10"))`, "INSERT INTO d VALUES (1, 1)", table("brief"), "DROP TABLE brief")
			r.start()
			r.converges(none)
		},
		"as a table job whose target id is stale": func(_ *testing.T, r *rig) {
			r.spec.Source.Table, r.spec.Target.Table = "a", "alias"
			r.replicate()
			r.ids["a"] = [2]int64{r.ids["a"][0], 12345}
			r.sql("INSERT INTO b VALUES (5, 5)", "INSERT INTO a VALUES (5, 5)", "TRUNCATE TABLE a PARTITION (p2)", "INSERT INTO a VALUES (15, 5)")
			r.start()
			r.converges(none)
		},
		"as a table job whose table was swapped unseen": func(_ *testing.T, r *rig) {
			r.spec.Source.Table, r.spec.Target.Table = "a", "a"
			r.replicate()
			r.sql(`ALTER TABLE b REPLACE WITH TABLE a PROPERTIES ("swap" = "true")`)
			r.start()
			r.converges(job.Copies{Table: 1})
		},
		"as a table job that was stuck at a rename": func(_ *testing.T, r *rig) {
			r.spec.Source.Table, r.spec.Target.Table = "a", "a"
			r.replicate()
			r.sql("ALTER TABLE a RENAME z")
			r.set(fields{"commit_seq": r.tip()})
			r.sql("INSERT INTO z VALUES (5, 5)")
			r.start()
			r.spec.Source.Table = "z"
			r.converges(none)
		},
		"with a rollup that is renamed, and loads before a rewrite passed over": func(_ *testing.T, r *rig) {
			r.alter("ALTER TABLE a ADD ROLLUP r (v, k)")
			r.replicate()
			r.sql("INSERT INTO b VALUES (5, 5)")
			r.set(fields{"prev_commit_seq": r.tip(), "commit_seq": r.tip()})
			r.sql("INSERT INTO a VALUES (5, 5)", "ALTER TABLE a RENAME ROLLUP r s", "INSERT INTO a VALUES (6, 6)")
			r.alter("ALTER TABLE b MODIFY COLUMN v BIGINT")
			r.start()
			r.converges(job.Copies{Table: 1})
		},
		"in the middle of an overwrite": func(_ *testing.T, r *rig) {
			r.replicate()
			r.sql(`ALTER TABLE a ADD TEMPORARY PARTITION next VALUES [("0"), ("10"))`, "INSERT INTO a TEMPORARY PARTITION (next) VALUES (5, 5)", "INSERT INTO a TEMPORARY PARTITION (next) VALUES (6, 6)")
			r.set(fields{"prev_commit_seq": r.tip(), "commit_seq": r.tip()}) // it passes over temporary partitions
			r.start()
			r.awaitStreaming(r.node)
			r.sql("ALTER TABLE a REPLACE PARTITION (p1) WITH TEMPORARY PARTITION (next)")
			r.converges(job.Copies{Table: 1})
		},
		"as a table job that idled while the binlog expired": func(_ *testing.T, r *rig) {
			r.spec.Source.Table, r.spec.Target.Table = "u", "u"
			r.replicate()
			r.sql("INSERT INTO a VALUES (5, 5)")
			r.expireBinlog()
			r.sql("INSERT INTO u VALUES (5, 5)")
			r.start()
			r.converges(none)
		},
		"past a hole that hides a truncation": func(_ *testing.T, r *rig) {
			r.replicate()
			r.sql("TRUNCATE TABLE u", "INSERT INTO u VALUES (5, 5)") // the version is as before
			r.expireBinlog()
			r.sql("INSERT INTO a VALUES (5, 5)")
			r.start()
			r.converges(job.Copies{Table: 1})
		},
		"with copies that are ahead of it": func(_ *testing.T, r *rig) {
			position := r.tip()
			r.sql("INSERT INTO a VALUES (5, 5)", "ALTER TABLE a RENAME z", table("a"), "INSERT INTO a VALUES (6, 6)", "INSERT INTO b VALUES (7, 7)")
			r.replicate()
			seqs := map[int64]int64{r.ids["z"][0]: r.tip(), r.ids["a"][0]: r.tip(), r.ids["b"][0]: r.tip(), 999: math.MaxInt64}
			r.set(fields{"sync_state": 1, "prev_commit_seq": position, "commit_seq": position, "last_commit_seq": position, "table_commit_seq_map": seqs})
			r.sql("INSERT INTO z VALUES (8, 8)", "INSERT INTO u VALUES (8, 8)")
			r.start()
			r.converges(none)
		},
		"with a partition that is ahead of it": func(t *testing.T, r *rig) {
			r.replicate()
			r.sql("INSERT INTO a VALUES (5, 5), (15, 5)")
			r.onTarget("INSERT INTO a VALUES (5, 5)") // as its copy of p1 would have it
			seqs := map[int64]int64{}
			for _, p := range need(r.source.Catalog(t.Context(), r.spec.Source.Database))(t).Named("a").Partitions {
				if p.Name == "p1" {
					seqs[p.ID] = r.tip()
				}
			}
			r.set(fields{"sync_state": 1, "partition_commit_seq_map": seqs})
			r.sql("INSERT INTO a VALUES (6, 6), (16, 6)")
			r.start()
			r.converges(none)
		},
		"with no mapping, and a comment that was not replayed": func(_ *testing.T, r *rig) {
			r.replicate()
			r.set(fields{"table_mapping": nil, "table_name_mapping": nil})
			r.sql("ALTER TABLE a MODIFY COLUMN v COMMENT 'lost'")
			r.set(fields{"prev_commit_seq": r.tip(), "commit_seq": r.tip()})
			r.sql("ALTER TABLE b RENAME z", "INSERT INTO z VALUES (5, 5)")
			r.start()
			eventually(r.t, func() error {
				status, err := r.node.Describe(r.t.Context(), r.spec.Name)
				if err == nil && !slices.ContainsFunc(status.Events, func(e job.Event) bool { return e.Kind == "warning" && e.Table == "a" }) {
					return fmt.Errorf("no warning in %v", status.Events)
				}
				return err
			})
			r.sql("ALTER TABLE a MODIFY COLUMN v COMMENT 'found'")
			r.converges(none)
		},
		"past a record that was to be skipped": func(_ *testing.T, r *rig) {
			r.replicate()
			r.sql("ALTER TABLE a MODIFY COMMENT 'skipped'")
			r.extra = fields{"skip_binlog": true, "skip_by": "silence", "skip_commit_seq": r.tip()}
			r.start()
			r.awaitStreaming(r.node)
			says(r.t, r.compare(), "skipped")
		},
	})
}

func TestAStepInDoubtIsSettled(t *testing.T) {
	// applied has the stand-in apply a statement that the record leaves in doubt.
	applied := func(statement string, doubt func(r *rig, seq int64) fields) func(*testing.T, *rig) {
		return func(_ *testing.T, r *rig) {
			catchUp := r.replicate()
			r.sql(statement)
			catchUp()
			r.set(doubt(r, r.tip()))
			r.sql("INSERT INTO b VALUES (6, 6)", "INSERT INTO a (k) VALUES (6)")
			r.start()
			r.converges(none)
		}
	}
	begun := func(_ *rig, seq int64) fields { return fields{"commit_seq": seq, "last_commit_seq": seq} }
	unsent := func(statement string) func(*testing.T, *rig) {
		return func(_ *testing.T, r *rig) {
			r.replicate()
			r.sql(statement)
			r.set(begun(r, r.tip()))
			r.start()
			r.converges(none)
		}
	}
	const load = "INSERT INTO a VALUES (5, 5), (15, 5)"
	onClusters(t, map[string]func(*testing.T, *rig){
		"a committed load": applied(load, func(r *rig, seq int64) fields {
			return fields{"commit_seq": seq, "sub_sync_state": subState(14), "data": toJSON(txnData(r.lastTxn(), seq))}
		}),
		"a load that Doris has forgotten": applied(load, func(_ *rig, seq int64) fields {
			return fields{"commit_seq": seq, "sub_sync_state": subState(13), "data": toJSON(txnData(1<<50, seq))}
		}),
		"a column":    applied("ALTER TABLE a ADD COLUMN w INT", begun),
		"a partition": applied(`ALTER TABLE a ADD PARTITION p3 VALUES [("20"), ("30"))`, begun),
		"a new table": applied(table("c"), begun),
		"a swap":      applied(`ALTER TABLE a REPLACE WITH TABLE b PROPERTIES ("swap" = "true")`, begun),
		"a rename":    applied("ALTER TABLE a RENAME COLUMN v w", func(_ *rig, seq int64) fields { return fields{"unknown_commit_seq": seq} }),

		"a column that was not added": unsent("ALTER TABLE a ADD COLUMN w INT"),
		"a table that was not made":   unsent(table("c")),
		"a load that it took for aborted": func(_ *testing.T, r *rig) {
			r.replicate()
			r.sql(load)
			r.onTarget(fmt.Sprintf("INSERT INTO a WITH LABEL `ccrj-1f:db_sync:%d:%d:%d` VALUES (5, 5), (15, 5)", r.databaseIDs[0], r.databaseIDs[1], r.tip()))
			r.set(fields{"last_commit_seq": r.tip()})
			r.start()
			r.converges(none)
		},
		"open loads, one of them not saved": func(t *testing.T, r *rig) {
			r.replicate()
			r.sql(load)
			saved, unsaved := r.begin("a", r.tip()), r.begin("b", r.tip()+1)
			r.databaseIDs[0]++
			others := r.begin("b", r.tip())
			r.databaseIDs[0]--
			r.set(fields{"commit_seq": r.tip(), "sub_sync_state": subState(13), "data": toJSON(txnData(saved, r.tip()))})
			r.start()
			r.converges(none)
			same(t, "states", []doris.TxnState{r.txnState(saved), r.txnState(unsaved), r.txnState(others)}, "[ABORTED ABORTED PREPARE]")
		},
		"a last load that is not visible yet": func(t *testing.T, r *rig) {
			ctx := t.Context()
			r.replicate()
			r.sql(load)
			be := compare.Agent(need(r.pair.Target.Oracle.Backends(ctx))(t)[0])
			fault := need(be.Arm(ctx, agent.Fault{Point: agent.Publish, Hold: true, Scope: agent.Scope{TableID: r.ids["a"][1]}}))(t)
			var loading sync.WaitGroup
			loading.Go(func() { r.onTarget("INSERT INTO a WITH LABEL reused VALUES (5, 5), (15, 5)") }) // only its id leads to it
			defer loading.Wait()
			var id int64
			eventually(t, func() error {
				txns, err := r.target.TxnsLike(ctx, r.spec.Target.Database, "reused")
				if len(txns) == 0 || txns[0].State != doris.TxnCommitted {
					return errors.Join(fmt.Errorf("the transactions are %v", txns), err)
				}
				id = txns[0].ID
				return nil
			})
			r.set(fields{"prev_commit_seq": r.tip(), "commit_seq": r.tip(), "prev_txn_id": id})
			r.start()
			time.Sleep(3 * time.Second) // room for taking the load for missed; a slow machine only finds less
			must(t, be.Clear(ctx, fault))
			r.converges(none)
		},
		"a pipeline": func(t *testing.T, r *rig) {
			catchUp := r.replicate()
			r.sql(load)
			catchUp()
			first := txnData(r.lastTxn(), r.tip())
			r.sql("INSERT INTO a VALUES (6, 6)")
			open := r.begin("a", r.tip())
			r.set(fields{"sub_sync_state": subState(202), "data": toJSON(fields{"commitable_txn": first, "running_txn_list": []fields{txnData(open, r.tip())}})})
			r.start()
			r.converges(none)
			same(t, "state", r.txnState(open), doris.TxnAborted)
		},
	})
}

func TestACopyUnderWayIsSettled(t *testing.T) {
	// staged restores the source's table a under a name of ccr-syncer's.
	const alias = "__ccr_a_1700000000"
	staged := func(r *rig) {
		spec := r.spec
		spec.Source.Table, spec.Target.Table = "a", alias
		r.standIn(spec)
	}
	partial := func(r *rig, sub int, trigger int64, partitions ...string) {
		data := fields{"table_id": r.ids["a"][0], "table": "a", "partitions": partitions}
		r.set(fields{"sync_state": 4, "sub_sync_state": subState(sub), "commit_seq": trigger, "partial_sync_data": data})
	}
	onClusters(t, map[string]func(*testing.T, *rig){
		"a job that never ran": func(_ *testing.T, r *rig) {
			r.start()
			r.converges(job.Copies{Full: 1})
		},
		"a full sync with a backup that hangs": func(t *testing.T, r *rig) {
			ctx, database := t.Context(), r.spec.Source.Database
			r.replicate()
			be := compare.Agent(need(r.pair.Source.Oracle.Backends(ctx))(t)[0])
			fault := need(be.Arm(ctx, agent.Fault{Point: agent.MakeSnapshot, Hold: true, Scope: agent.Scope{TableID: r.ids["a"][0]}}))(t)
			label := "ccrs_" + r.spec.Name + "_1700000001_1700000009"
			must(t, r.source.StartBackup(ctx, database, label, map[string][]string{"a": nil}))
			r.set(fields{"sync_state": 0, "sub_sync_state": subState(0)})
			r.start()
			r.await(r.node, func(s job.Status) bool { return s.Copies.Full == 1 })
			must(t, be.Clear(ctx, fault))
			same(t, "the old backup", need(r.source.Transfers(ctx, doris.Backup, database, label))(t)[0].State, "CANCELLED")
			r.converges(job.Copies{Full: 1})
		},
		"a full sync that is restored": func(_ *testing.T, r *rig) {
			r.replicate()
			seqs, position := map[int64]int64{r.ids["b"][0]: r.tip(), r.ids["u"][0]: r.tip()}, r.tip()
			r.sql("INSERT INTO a VALUES (5, 5)", "INSERT INTO b VALUES (5, 5)")
			staged(r)
			seqs[r.ids["a"][0]] = r.tip()
			r.set(fields{
				"sync_state": 0, "sub_sync_state": subState(4), "prev_commit_seq": 0, "commit_seq": position, "table_commit_seq_map": seqs,
				"table_mapping": map[int64]int64{r.ids["b"][0]: r.ids["u"][1]}, "table_aliases": fields{"a": alias},
			})
			r.sql("INSERT INTO a VALUES (6, 6)")
			r.start()
			r.converges(none)
		},
		"a table's copy that is restored": func(_ *testing.T, r *rig) {
			r.replicate()
			r.sql("ALTER TABLE a ADD COLUMN w INT")
			partial(r, 4, r.tip())
			r.sql("INSERT INTO a VALUES (5, 5, 5)", "INSERT INTO b VALUES (5, 5)")
			staged(r)
			r.set(fields{"table_commit_seq_map": map[int64]int64{r.ids["a"][0]: r.tip()}, "table_aliases": fields{"a": alias}})
			r.sql("INSERT INTO a VALUES (6, 6, 6)")
			r.start()
			r.converges(none)
		},
		"a table's copy that is not": func(_ *testing.T, r *rig) {
			r.replicate()
			r.sql("ALTER TABLE a ADD COLUMN w INT")
			partial(r, 1, r.tip())
			staged(r)
			r.set(fields{"table_aliases": fields{"a": alias}})
			r.start()
			r.converges(job.Copies{Table: 1})
		},
		"a partition's copy that is restored": func(_ *testing.T, r *rig) {
			catchUp := r.replicate()
			r.sql("INSERT OVERWRITE TABLE a PARTITION (p1) VALUES (7, 7)")
			partial(r, 4, r.tip(), "p1")
			r.sql("INSERT INTO a VALUES (8, 8)")
			catchUp()
			r.sql("INSERT INTO a VALUES (18, 8)")
			r.set(fields{"table_commit_seq_map": map[int64]int64{r.ids["a"][0]: r.tip()}})
			r.sql("INSERT INTO a VALUES (9, 9)")
			r.start()
			r.converges(none)
		},
		"a partition's copy that is not": func(_ *testing.T, r *rig) {
			r.replicate()
			r.sql("INSERT OVERWRITE TABLE a PARTITION (p1) VALUES (7, 7)") // the version is as before
			partial(r, 0, r.tip(), "p1")
			r.sql("INSERT INTO a VALUES (18, 8)")
			r.start()
			r.converges(job.Copies{Partition: 1})
		},
		"a table's copy that was ordered": func(_ *testing.T, r *rig) {
			r.replicate()
			r.extra = fields{"skip_binlog": true, "skip_by": "partialsync", "skip_table": "b", "skip_table_id": r.ids["b"][0]}
			r.start()
			r.converges(job.Copies{Table: 1})
		},
	})
}

func TestATableThatIsWrongIsNotCarriedOn(t *testing.T) {
	onClusters(t, map[string]func(*testing.T, *rig){
		"a doubled load and a missed one": func(t *testing.T, r *rig) {
			r.replicate()
			r.onTarget("INSERT INTO a VALUES (11, 1)")
			r.sql("INSERT INTO b VALUES (5, 5)")
			r.set(fields{"prev_commit_seq": r.tip(), "commit_seq": r.tip()})
			r.sql("INSERT INTO a VALUES (15, 5)", "INSERT INTO u VALUES (5, 5)") // a's version is that of its next load
			r.start()
			says(t, r.awaitHalt("a"), "applied a load twice, or someone else wrote to the target: partition p2 is at version 3, and the source had 2")
			says(t, r.awaitHalt("b"), "missed a load: partition p1 is at version 2, and the source had 3")
			for _, name := range []string{"a", "b"} {
				must(t, r.node.Order(t.Context(), r.spec.Name, job.Order{Kind: job.CopyTable, Table: name}))
			}
			r.converges(job.Copies{Table: 2})
		},
		"a desynced job": func(t *testing.T, r *rig) {
			r.replicate()
			for _, name := range []string{"a", "b", "u"} {
				r.onTarget("ALTER TABLE " + name + ` SET ("is_being_synced" = "false")`)
			}
			r.sql("INSERT INTO a VALUES (5, 5)")
			r.start()
			r.await(r.node, func(s job.Status) bool { return s.State == job.Stopped })
			same(t, "loads", r.lastTxn(), 0)
			must(t, r.node.Sync(t.Context(), r.spec.Name))
			r.converges(none)
		},
		"a desync while the source is down": func(t *testing.T, r *rig) {
			r.replicate()
			r.spec.Source.QueryPort, r.spec.Source.RPCPort = hangUp(t), hangUp(t)
			r.start()
			must(t, r.node.Desync(t.Context(), r.spec.Name))
			same(t, "is_being_synced", need(r.target.Definition(t.Context(), r.spec.Target.Database, "b"))(t).Properties["is_being_synced"], false)
		},
	})
}
