package api

import "github.com/dorisync/dorisync/internal/job"

// optionsOf undoes options.applyTo, and shows only what the kind of job has.
func optionsOf(s job.Spec) options {
	o := options{
		Include: s.Include, Exclude: s.Exclude, AllowTableExists: &s.AllowTableExists,
		ReplicationNum: unlessZero(s.ReplicationNum), ReplicationAllocation: unlessZero(s.ReplicationAllocation),
		ReconcileInterval: new(s.ReconcileInterval.String()), StallAfter: new(s.StallAfter.String()),
		rates: rates{unlessZero(s.MaxRowsPerSecond), unlessZero(s.MaxLoadsPerSecond)},
	}
	if s.CDC == nil {
		o.CleanTarget, o.RequireApproval = &s.CleanTarget, &s.RequireApproval
		o.SubTransactions, o.SingleReplicaIngest, o.ReuseBinlogLabel = new(!s.NoSubTransactions), &s.SingleReplicaIngest, &s.ReuseLabels
		o.StorageMedium, o.CopyBatchTables = &s.Medium, &s.CopyBatchTables
	}
	return o
}

func cdcOptionsOf(c *job.CDC) cdcOptions {
	return cdcOptions{
		Start: &c.Start, Position: unlessZero(c.Position), Slot: unlessZero(c.Slot), Publication: unlessZero(c.Publication),
		ShadowTables: c.ShadowTables, Tables: entriesOf(c.Tables, tableOptionsOf), Properties: propertiesOf(c.Properties),
		OnUnfit: &c.OnUnfit, OnDrop: &c.OnDrop,
		ChunkRows: &c.ChunkRows, Parallelism: &c.Parallelism, BatchInterval: new(c.BatchInterval.String()), MaxStringBytes: &c.MaxStringBytes,
	}
}

func tableOptionsOf(t job.TableOptions) tableOptions {
	return tableOptions{
		Target: unlessZero(t.Target), Key: t.Key, ExcludeColumns: t.ExcludeColumns, TextColumns: t.TextColumns,
		Properties: propertiesOf(t.Properties), OnUnfit: unlessZero(t.OnUnfit),
	}
}

func propertiesOf(properties map[string]string) map[string]*string {
	return entriesOf(properties, func(value string) string { return value })
}

func entriesOf[V, C any](entries map[string]V, convert func(V) C) map[string]*C {
	if len(entries) == 0 {
		return nil
	}
	converted := map[string]*C{}
	for key, value := range entries {
		converted[key] = new(convert(value))
	}
	return converted
}

func unlessZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}
