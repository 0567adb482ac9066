package ccr

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
)

const (
	// replicaBytes is a generous guess at what one replica adds to a snapshot's metadata.
	replicaBytes = 1 << 10
	// manyTablets in one backup is where the FE's memory and the BEs' task lists begin to matter.
	manyTablets = 10_000
	// longestLabel is room for any label that a job makes.
	longestLabel = 64
	// Doris's defaults, for a cluster that does not tell.
	defaultLifetime     = 24 * time.Hour
	defaultDownloadKBps = 50_000
)

// setting returns one of an FE's, or "". If the account may not read it, it is listed as unchecked.
func (s *inspected) setting(key string) string {
	if s.up && s.settings == nil && !slices.Contains(s.unread, key) {
		s.unread = append(s.unread, key)
	}
	return s.settings[key]
}

// below reports whether a setting is known to be less than needed, and gives its value.
func (s *inspected) below(key string, needed int64) (int64, bool) {
	s.setting(key)
	n, known := s.settings.Int(key)
	return n, known && n < needed
}

func lifetimeOf(properties doris.Settings) time.Duration {
	if seconds, ok := properties.Int("binlog.ttl_seconds"); ok {
		return time.Duration(min(seconds, math.MaxInt64/int64(time.Second))) * time.Second
	}
	return defaultLifetime
}

// retention looks at how long the source keeps its binlog. The database's settings govern,
// unless only the table has a binlog.
func (p *preflight) retention() {
	properties := doris.Settings(p.database)
	if properties["binlog.enable"] != "true" {
		if !p.spec.IsTableJob() || len(p.tables) == 0 {
			return
		}
		properties = p.tables[0].definition.Properties
	}
	switch lifetime, delay, copying := lifetimeOf(properties), p.spec.Delay, p.copyTime(); {
	case delay > lifetime/2:
		p.Warn("delay", "the delay is %s, and the source keeps its binlog for %s; raise binlog.ttl_seconds to at least twice the delay, or records expire while they wait", delay, lifetime)
	case copying > lifetime/2:
		p.Warn("retention", "a full copy takes about %s, and the source keeps its binlog for %s; raise binlog.ttl_seconds, or what changes meanwhile is copied again", copying, lifetime)
	case lifetime < time.Hour:
		p.Warn("retention", "the source keeps its binlog for only %s, so a longer outage costs recopies; raise binlog.ttl_seconds", lifetime)
	}
	bytes, bounded := properties.Int("binlog.max_bytes")
	if bounded && bytes < 4<<30 {
		p.Warn("retention", "the source's binlog.max_bytes is %d, beyond which records go before their time; raise it to 4 GB or more", bytes)
	} else if (!bounded || bytes == math.MaxInt64) && lifetimeOf(properties) > 7*defaultLifetime {
		p.Warn("retention", "the source's FE holds %s of binlog in its heap, with no limit in size; set binlog.max_bytes", lifetimeOf(properties))
	}
	if records, ok := properties.Int("binlog.max_history_nums"); ok && records < 100_000 {
		p.Warn("retention", "the source's binlog.max_history_nums is %d, beyond which records go before their time; raise it", records)
	}
}

func (p *preflight) tableSettings() {
	indexed := p.named(func(t *surveyed) bool { return t.definition.HasInvertedIndex() })
	if p.dest.setting("restore_reset_index_id") == "true" {
		p.Warn("settings", "the dest FE has restore_reset_index_id=true, so a copy cannot use its inverted indexes (%s); set it to false in fe.conf and with ADMIN SET FRONTEND CONFIG",
			cmp.Or(indexed, "no table has one so far"))
	}
	if names := p.named(func(t *surveyed) bool { return t.temporary }); names != "" && p.src.setting("ignore_backup_tmp_partitions") != "true" {
		p.Warn("settings", "these tables cannot be copied while they have temporary partitions: %s; drop those, or set ignore_backup_tmp_partitions=true on the src FE", names)
	}
	for _, s := range p.sides() {
		if n, ok := s.settings.Int("label_regex_length"); ok && n < longestLabel {
			p.Warn("settings", "the %s FE's label_regex_length is %d, too short for the job's labels; raise it to %d or more", s.name, n, longestLabel)
		}
	}
	if p.spec.Delay == 0 {
		return
	}
	if seconds, short := p.src.below("catalog_trash_expire_second", int64(2*p.spec.Delay.Seconds())); short {
		p.Warn("delay", "the src FE erases a dropped table after %d s, and with it the loads that still wait; raise catalog_trash_expire_second to at least twice the delay", seconds)
	}
}

// largestBatch bounds the tablets and the replicas of one backup.
func (p *preflight) largestBatch() (tablets, replicas int64) {
	for i, t := range p.tables[:min(len(p.tables), p.spec.CopyBatchTables)] {
		if i > 0 && tablets+t.tablets > maxBatchTablets {
			break
		}
		tablets, replicas = tablets+t.tablets, replicas+t.replicas
	}
	return tablets, replicas
}

// copyTime estimates a full copy by the limits on the BEs' downloads.
func (p *preflight) copyTime() time.Duration {
	var bytes, pulled, served int64
	for _, t := range p.tables {
		bytes += t.bytes
	}
	for id := range p.dest.alive {
		workers, _ := p.dest.backends[id].Int("download_worker_count")
		speed, _ := p.dest.backends[id].Int("max_download_speed_kbps")
		pulled += max(workers, 1) * cmp.Or(speed, defaultDownloadKBps)
	}
	for id := range p.src.alive {
		limit, _ := p.src.backends[id].Int("download_binlog_rate_limit_kbs")
		served += cmp.Or(max(limit, 0), pulled)
	}
	if min(pulled, served) <= 0 {
		return 0
	}
	return time.Duration(bytes>>10/min(pulled, served)) * time.Second
}

// sizeSettings looks at the limits that a job of this size comes near.
func (p *preflight) sizeSettings() {
	tablets, replicas := p.largestBatch()
	large, copying := tablets >= manyTablets, p.copyTime()
	if limit, ok := p.src.settings.Int("max_backup_tablets_per_job"); ok && limit < tablets {
		p.Warn("size", "one backup may have %d tablets, and the src FE's max_backup_tablets_per_job is %d; raise it, or lower copy_batch_tables", tablets, limit)
	} else if large {
		p.src.setting("max_backup_tablets_per_job")
	}
	for _, s := range p.sides() {
		if large || s.settings != nil {
			p.messageSettings(s, replicas*replicaBytes)
		}
		if large {
			p.taskSettings(s, tablets)
		}
		if copying <= time.Hour && s.settings == nil {
			continue
		}
		if millis, short := s.below("backup_job_default_timeout_ms", 2*copying.Milliseconds()); short {
			p.Warn("size", "a full copy takes about %s, and the %s FE's backup_job_default_timeout_ms is %d; raise it", copying, s.name, millis)
		}
	}
	if copying > 6*time.Hour {
		p.Warn("size", "a full copy takes about %s at the BEs' limits; raise max_download_speed_kbps and download_worker_count on the target's, or download_binlog_rate_limit_kbs on the source's", copying)
	}
}

// messageSettings is about the metadata of a snapshot, which travels in one Thrift message.
func (p *preflight) messageSettings(s *inspected, bytes int64) {
	if limit, short := s.below("thrift_max_message_size", bytes); short {
		p.Warn("size", "a snapshot's metadata may take %d bytes, and the %s FE's thrift_max_message_size is %d; raise it in fe.conf and be.conf, to 2000000000 at most", bytes, s.name, limit)
		if s.settings["enable_restore_snapshot_rpc_compression"] == "false" {
			p.Warn("size", "the %s FE does not compress that metadata; set enable_restore_snapshot_rpc_compression=true", s.name)
		}
	}
	key := map[string]string{"src": "backup_job_compressed_serialization", "dest": "restore_job_compressed_serialization"}[s.name]
	if bytes > math.MaxInt32 && s.setting(key) == "false" {
		p.Warn("size", "a snapshot's metadata may pass 2 GB, which the %s FE cannot log; set %s=true, and do not downgrade Doris during a copy", s.name, key)
	}
}

func (p *preflight) taskSettings(s *inspected, tablets int64) {
	const jobsKept = 2
	if n, few := s.below("max_backup_restore_job_num_per_db", jobsKept+1); n > 0 && !few {
		p.Warn("size", "the %s FE keeps %d finished copies of up to %d tablets in its heap; set max_backup_restore_job_num_per_db=%d, and give it 4 GB for each job", s.name, n, tablets, jobsKept)
	}
	verb := map[string]string{"src": "backup_upload", "dest": "restore_download"}[s.name]
	for _, key := range []string{verb + "_job_num_per_be", verb + "_task_num_per_be"} { // only older versions have one
		if n, _ := s.settings.Int(key); n > 0 {
			p.Warn("size", "the %s FE's %s is %d, which makes each task of a large copy too big; set it to 0", s.name, key, n)
		}
	}
}
