// Package mysql reads MySQL and MariaDB for the CDC engine.
package mysql

import "github.com/dorisync/dorisync/internal/cdc/source"

// Open returns the source of a job. It does not connect yet.
func Open(source.Config) source.Source { return nil }
