package job

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

const (
	maxChunkRows     = 100_000_000
	maxParallelism   = 64
	maxBatchInterval = time.Hour
	maxStringBytes   = math.MaxInt32 - 4 // the most that a BE can be set to
	maxPostgresName  = 63
)

var slotName = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)

func (s Spec) validateCDC() error {
	if s.CDC == nil {
		return nil
	}
	if kind := s.CDC.Kind; kind != MySQL && kind != Postgres {
		return fmt.Errorf("the kind of source is invalid: %q; use mysql or postgres", kind)
	}
	s = s.WithDefaults()
	c := s.CDC
	return cmp.Or(s.refuseForeignOptions(), c.validateNames(), c.validateStart(), c.validateLimits(), c.validatePolicies(), s.validateTables())
}

// refuseForeignOptions refuses what would do nothing for this kind of source.
func (s Spec) refuseForeignOptions() error {
	const doris, mysql, postgres = "a Doris", "a MySQL", "a PostgreSQL"
	c, plain := s.CDC, Spec{}.WithDefaults()
	if s.Source.Table != "" || s.Target.Table != "" {
		return errors.New("a job on one table is for a Doris source; name the database alone, and choose tables with include")
	}
	for _, option := range []struct {
		name, owner string
		misplaced   bool
	}{
		{"clean_target", doris, s.CleanTarget},
		{"storage_medium", doris, s.Medium != plain.Medium},
		{"require_approval", doris, s.RequireApproval},
		{"reuse_binlog_label", doris, s.ReuseLabels},
		{"sub_transactions", doris, s.NoSubTransactions},
		{"single_replica_ingest", doris, s.SingleReplicaIngest},
		{"max_loads_per_second", doris, s.MaxLoadsPerSecond != 0},
		{"copy_batch_tables", doris, s.CopyBatchTables != plain.CopyBatchTables},
		{"the source's host_mapping", doris, len(s.Source.HostMapping) > 0},
		{"the source's rpc_port", doris, s.Source.RPCPort != 0},
		{"the source's http_port", doris, s.Source.HTTPPort != 0},
		{"the source's plain_http", doris, s.Source.PlainHTTP},
		{"schema", postgres, c.Kind != Postgres && c.Schema != ""},
		{"slot", postgres, c.Kind != Postgres && c.Slot != ""},
		{"publication", postgres, c.Kind != Postgres && c.Publication != ""},
		{"shadow_tables", mysql, c.Kind != MySQL && len(c.ShadowTables) > 0},
	} {
		if option.misplaced {
			return fmt.Errorf("%s is for %s source; leave it out", option.name, option.owner)
		}
	}
	return nil
}

func (c *CDC) validateNames() error {
	switch {
	case c.Slot != "" && !slotName.MatchString(c.Slot):
		return fmt.Errorf("slot is invalid: %q; a slot's name has up to %d small letters, digits and underscores", c.Slot, maxPostgresName)
	case len(c.Publication) > maxPostgresName || hasControl(c.Publication):
		return fmt.Errorf("publication is invalid: %q; a name has up to %d bytes", c.Publication, maxPostgresName)
	case len(c.Schema) > maxPostgresName || hasControl(c.Schema):
		return fmt.Errorf("schema is invalid: %q; a name has up to %d bytes", c.Schema, maxPostgresName)
	}
	for _, pattern := range c.ShadowTables {
		if strings.Count(pattern, "{table}") != 1 || pattern == "{table}" {
			return fmt.Errorf("the shadow_tables pattern %q is invalid; write it like \"_{table}_new\"", pattern)
		}
	}
	return nil
}

func (c *CDC) validateStart() error {
	switch {
	case c.Start == StartAt && strings.TrimSpace(c.Position) == "":
		return errors.New("start is position, and position is empty; give a GTID set, a binlog's file:offset, or an LSN")
	case c.Start != StartAt && c.Position != "":
		return fmt.Errorf("position is set, and start is %s; set start to position, or leave position out", c.Start)
	case c.Start == StartSnapshot && c.Slot+c.Publication != "":
		return errors.New("a job that takes only a snapshot reads no log; leave out slot and publication")
	}
	return oneOf("start", c.Start, StartInitial, StartLatest, StartAt, StartSnapshot)
}

func (c *CDC) validateLimits() error {
	return cmp.Or(
		within("chunk_rows", c.ChunkRows, 1, maxChunkRows),
		within("parallelism", c.Parallelism, 1, maxParallelism),
		within("batch_interval", c.BatchInterval, shortest, maxBatchInterval),
		within("max_string_bytes", c.MaxStringBytes, 1, maxStringBytes),
	)
}

func (c *CDC) validatePolicies() error {
	return cmp.Or(c.OnUnfit.validate(), oneOf("on_drop", c.OnDrop, DropKeep, DropFollow), validateProperties(c.Properties))
}

func (p UnfitPolicy) validate() error {
	return oneOf("on_unfit", p, UnfitStop, UnfitNull, UnfitClamp, UnfitSkip)
}

func validateProperties(properties map[string]string) error {
	for key := range properties {
		if strings.TrimSpace(key) == "" || hasControl(key) {
			return fmt.Errorf("the property name %q is invalid; use one of CREATE TABLE's, such as replication_num", key)
		} else if strings.HasPrefix(strings.ToLower(strings.TrimSpace(key)), "function_column.") {
			return fmt.Errorf("the property %s would let a column decide in place of the source's order, and lose deletes; leave it out", key)
		}
	}
	return nil
}

func (s Spec) validateTables() error {
	for _, name := range slices.Sorted(maps.Keys(s.CDC.Tables)) {
		if name == "" {
			return errors.New("tables has an empty name; list each table under its name on the source")
		} else if err := s.CDC.Of(name).validate(); err != nil {
			return fmt.Errorf("table %q: %w", name, err)
		}
	}
	sources := map[string]string{}
	for _, name := range s.namedTables() {
		target := s.targetOf(name)
		if other, taken := sources[target]; taken {
			return fmt.Errorf("the tables %q and %q both have the target %q; give each its own", other, name, target)
		}
		sources[target] = name
	}
	return nil
}

func (o TableOptions) validate() error {
	switch {
	case hasControl(o.Target):
		return fmt.Errorf("target holds a control character: %q", o.Target)
	case slices.Contains(slices.Concat(o.Key, o.ExcludeColumns, o.TextColumns), ""):
		return errors.New("a column's name is empty")
	}
	for i, column := range o.Key {
		if hasName(o.Key[:i], column) {
			return fmt.Errorf("key names the column %q twice", column)
		} else if o.Excludes(column) {
			return fmt.Errorf("the column %q is in both key and exclude_columns; a key cannot be left out", column)
		}
	}
	return cmp.Or(o.OnUnfit.validate(), validateProperties(o.Properties))
}

func hasControl(text string) bool { return strings.ContainsFunc(text, unicode.IsControl) }

func within[T int | time.Duration](field string, value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("%s is invalid: %v; use %v to %v", field, value, least, most)
	}
	return nil
}

func oneOf[T ~string](field string, value T, choices ...T) error {
	if slices.Contains(choices, value) {
		return nil
	}
	names := words(choices...)
	last := len(names) - 1
	return fmt.Errorf("%s is invalid: %q; use %s or %s", field, value, strings.Join(names[:last], ", "), names[last])
}
