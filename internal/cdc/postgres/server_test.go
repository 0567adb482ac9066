package postgres

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/job"
)

// A server of its own gets TLS and a prepared transaction, becomes a standby, and is promoted.
func TestTLSAndPromotion(t *testing.T) {
	t.Parallel()
	shared(t)
	server, err := dbserver.Start(t.Context(), dbserver.Postgres, "-c", "max_prepared_transactions=1")
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	makeRole(t, server)
	r := rigOn(t, server, "postgres", narrow)
	data := r.admin().value("current_setting('data_directory')")

	r.config.Spec.Source.TLS.Mode = job.TLSRequire
	_, err = r.open().Check(t.Context())
	wantText(t, err, "refused TLS")
	certificate, key := testCertificate(t)
	put(t, data, "server.crt", certificate)
	put(t, data, "server.key", key)
	r.admin().exec("ALTER SYSTEM SET ssl = on", "SELECT pg_reload_conf()")
	r.await("current_setting('ssl')::bool")
	r.config.Spec.Source.TLS = job.TLS{Mode: job.TLSVerifyFull, CA: string(certificate), ServerName: "other.test"}
	_, err = r.open().Check(t.Context())
	wantText(t, err, "other.test")
	r.config.Spec.Source.TLS.ServerName = ""
	m := r.mirror()
	m.exec(touch)
	m.sync()
	m.await("SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name LIKE 'dorisync%'")
	m.hangUp()

	m.exec("BEGIN", "INSERT INTO t VALUES (9)", "PREPARE TRANSACTION 'open'")
	impatient := r.open()
	impatient.patience = 0
	wantText(t, impatient.Watch(t.Context(), m.known()[0]), "prepared transaction")
	m.exec("COMMIT PREPARED 'open'", "DELETE FROM t WHERE id = 9")

	server.Crash()
	put(t, data, "standby.signal", nil)
	must(t, server.Revive(t.Context()))
	_, err = r.open().Check(t.Context())
	wantText(t, err, "is a standby")
	snapshotOnly(r)

	r.admin().exec("SELECT pg_promote()")
	m.db, r.conn = r.open(), r.connect(role, rolePassword)
	m.exec("INSERT INTO t VALUES (3)")
	old, err := parsePosition(m.at)
	must(t, err)
	m.sync()
	m.hangUp()
	now, err := parsePosition(m.at)
	if must(t, err); now.timeline != old.timeline+1 {
		t.Errorf("the position has gone from %v to %v", old, now)
	}
	old.lsn = now.lsn // as if the old primary had written more than the new one got
	m.at = old.encode()
	wantGap(t, m.stream(), "forked")
}

func TestSnapshotNeedsNoLog(t *testing.T) {
	t.Parallel()
	shared(t)
	server, err := dbserver.Start(t.Context(), dbserver.Postgres, "-c", "wal_level=replica")
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	makeRole(t, server)
	r := rigOn(t, server, "postgres", narrow, "ALTER TABLE t SET UNLOGGED, REPLICA IDENTITY NOTHING")
	r.admin().exec("CREATE ROLE reader LOGIN PASSWORD '" + rolePassword + "'; GRANT USAGE ON SCHEMA s_{job} TO reader; GRANT SELECT ON t TO reader")
	r.config.Spec.Source.User = "reader"
	_, err = r.open().Check(t.Context())
	wantText(t, err, "wal_level is replica")
	snapshotOnly(r)
}

func snapshotOnly(r *rig) {
	r.Helper()
	only, cdc := *r, *r.config.Spec.CDC
	cdc.Start, only.config.Spec.CDC = job.StartSnapshot, &cdc
	if m := only.mirror(); len(m.rows[m.known()[0].ID]) != 2 {
		r.Errorf("the snapshot is %v", m.rows)
	}
}

// put writes a file for the owner of a folder.
func put(t *testing.T, dir, name string, text []byte) {
	info, err := os.Stat(dir)
	must(t, err)
	owner, path := info.Sys().(*syscall.Stat_t), filepath.Join(dir, name)
	must(t, os.WriteFile(path, text, 0o600))
	must(t, os.Chown(path, int(owner.Uid), int(owner.Gid)))
}

// testCertificate is the standard library's for 127.0.0.1.
func testCertificate(t *testing.T) (certificate, key []byte) {
	web := httptest.NewTLSServer(nil)
	defer web.Close()
	der, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}
