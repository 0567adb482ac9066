package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/dbserver"
)

//go:embed debezium/Relay.java
var relaySource []byte

// debezium is the class path of Relay.java and Debezium's jars.
type debezium string

// buildDebezium compiles the relay into dir, against a folder of jars.
func buildDebezium(ctx context.Context, jars, dir string) (debezium, error) {
	jars, err := filepath.Abs(jars)
	if found, _ := filepath.Glob(filepath.Join(jars, "debezium-embedded-*.jar")); err != nil || found == nil {
		return "", fmt.Errorf("--debezium: %s has no debezium-embedded jar; docs/performance.md says how to fetch it", jars)
	}
	source, classPath := filepath.Join(dir, "Relay.java"), dir+string(os.PathListSeparator)+filepath.Join(jars, "*")
	if err := os.WriteFile(source, relaySource, 0o600); err != nil {
		return "", err
	}
	if out, err := exec.CommandContext(ctx, "javac", "-Xlint:all,-path,-classfile", "-Werror", "-proc:none", "-cp", classPath, source).CombinedOutput(); err != nil {
		return "", fmt.Errorf("--debezium needs a JDK of version 17 or later: %w: %s", err, out)
	}
	return debezium(classPath), nil
}

// debeziumProperties are tuned for throughput. State is the folder for its offsets and its schema history.
func (r *cdcRig) debeziumProperties(snapshotMode, state string) string {
	host, port, _ := net.SplitHostPort(r.server.Addr) // the server listens there
	lines := []string{
		"name=bench", "topic.prefix=bench", "snapshot.mode=" + snapshotMode,
		"database.hostname=" + host, "database.port=" + port, "database.user=" + dbserver.User, "database.password=" + r.server.Password,
		"offset.storage=org.apache.kafka.connect.storage.FileOffsetBackingStore", "offset.storage.file.filename=" + filepath.Join(state, "offsets"),
		"offset.flush.interval.ms=1000", "heartbeat.interval.ms=1000",
		"max.batch.size=4096", "max.queue.size=16384", "poll.interval.ms=5", "snapshot.max.threads=2", "snapshot.fetch.size=10000",
		"decimal.handling.mode=string", "tombstones.on.delete=false", "extended.headers.enabled=false",
	}
	if r.server.Kind == dbserver.Postgres {
		lines = append(lines, "connector.class=io.debezium.connector.postgresql.PostgresConnector", "plugin.name=pgoutput",
			"database.dbname="+r.database, "table.include.list=public.t")
	} else {
		lines = append(lines, "connector.class=io.debezium.connector.mysql.MySqlConnector", "database.server.id=4242", "database.ssl.mode=disabled",
			"driver.allowPublicKeyRetrieval=true", "database.include.list="+r.database, "table.include.list="+r.database+".t",
			"snapshot.locking.mode=none", "include.schema.changes=false", "schema.history.internal=io.debezium.storage.file.history.FileSchemaHistory",
			"schema.history.internal.file.filename="+filepath.Join(state, "history"))
	}
	return strings.Join(lines, "\n")
}

// startDebezium returns when the connector runs, so the start of its JVM is never timed.
func (r *cdcRig) startDebezium(ctx context.Context, abort context.CancelCauseFunc, snapshotMode string) (*process, error) {
	sink := fmt.Sprintf("http://%s/api/bench/t/_stream_load", r.box.Backends()[0].HTTPAddr())
	cmd := exec.CommandContext(ctx, "java", "-Xmx384m", "-XX:+UseParallelGC", "-cp", string(r.debezium), "Relay", sink)
	cmd.Stdin = strings.NewReader(r.debeziumProperties(snapshotMode, r.daemon.dir))
	p, err := launch("Debezium", cmd, abort)
	if err != nil {
		return nil, err
	}
	err = poll(ctx, "Debezium", func() error {
		if text, _ := os.ReadFile(p.logPath()); !bytes.Contains(text, []byte("started\n")) {
			return errors.New("its connector has not started")
		}
		return nil
	})
	if err != nil {
		return nil, errors.Join(p.explain(err), p.close())
	}
	return p, nil
}

// placeDebezium has it note the log's head, and stops it.
func (r *cdcRig) placeDebezium(ctx context.Context) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	p, err := r.startDebezium(ctx, abort, "no_data")
	if err != nil {
		return err
	}
	err = poll(ctx, "Debezium", func() error {
		offsets, _ := os.ReadFile(filepath.Join(r.daemon.dir, "offsets"))
		if !bytes.Contains(offsets, []byte(`"pos"`)) || bytes.Contains(offsets, []byte(`"snapshot_completed":false`)) {
			return errors.New("it has stored no position")
		}
		return nil
	})
	if err != nil {
		err = p.explain(err)
	}
	return errors.Join(err, p.close())
}

// timeDebezium has it send the rows once more that dorisync has sent, to the same table.
func (r *cdcRig) timeDebezium(ctx context.Context, snapshotMode string) (res peerResult, err error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	p, err := r.startDebezium(ctx, abort, snapshotMode)
	if err != nil {
		return res, err
	}
	defer func() { err = errors.Join(err, p.close()) }()
	used, began := meter(p), time.Now()
	stats, err := r.awaitRows(ctx, 2*r.rows)
	if err != nil {
		return res, p.explain(err)
	} else if sent := int(stats.LoadedRows) - r.rows; sent != r.rows {
		return res, fmt.Errorf("the BE has counted %d rows of %d from Debezium", sent, r.rows)
	}
	res = peerResult{name: "Debezium", elapsed: time.Since(began), cpu: used().replicator}
	res.peak, err = peakMemory(p.cmd.Process.Pid)
	return res, err
}
