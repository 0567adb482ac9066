// Package postgres reads a PostgreSQL database for the CDC engine, through pgoutput.
package postgres

import "github.com/dorisync/dorisync/internal/cdc/source"

// Open returns the source of a job. It does not connect.
func Open(source.Config) source.Source { return struct{ source.Source }{} }
