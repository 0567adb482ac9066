package ccr

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// No sandbox holds a job of the size at which these settings count.
func TestSettingsCountBySize(t *testing.T) {
	settings := doris.Settings{
		"max_backup_tablets_per_job": "300000", "thrift_max_message_size": "104857600", "enable_restore_snapshot_rpc_compression": "false",
		"backup_job_compressed_serialization": "false", "restore_job_compressed_serialization": "false", "max_backup_restore_job_num_per_db": "10",
		"restore_download_task_num_per_be": "3", "backup_job_default_timeout_ms": "86400000", "catalog_trash_expire_second": "600",
	}
	inspect := func(table surveyed, delay time.Duration, settings doris.Settings) *preflight {
		p := &preflight{spec: job.Spec{Delay: delay}.WithDefaults(), tables: []*surveyed{&table}, database: map[string]string{"binlog.enable": "true"}}
		p.src = inspected{name: "src", up: true, settings: settings, alive: map[int64]doris.Backend{1: {}}}
		p.dest = p.src
		p.dest.name = "dest"
		p.retention()
		p.tableSettings()
		p.sizeSettings()
		return p
	}
	if p := inspect(surveyed{tablets: 100, replicas: 300, bytes: 1 << 30}, 0, settings); len(p.Findings) > 0 {
		t.Errorf("a small job: %v", p.Findings)
	}

	huge := surveyed{tablets: 800_000, replicas: 2_400_000, bytes: 4 << 40}
	found := fmt.Sprint(inspect(huge, time.Hour, settings).Findings)
	for key := range settings {
		if !strings.Contains(found, key) {
			t.Errorf("a huge job: no word of %s in %s", key, found)
		}
	}
	if unread := inspect(huge, 0, nil).src.unread; !strings.Contains(fmt.Sprint(unread), "max_backup_tablets_per_job") {
		t.Errorf("a huge job whose account reads no settings lists as unchecked only %v", unread)
	}
}
