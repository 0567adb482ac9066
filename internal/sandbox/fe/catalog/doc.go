// Package catalog is the stand-in frontend's metadata: databases, tables, columns and
// partitions, Doris's rules for changing them, and the SQL that Doris writes about them.
// It does no I/O and takes no locks.
package catalog
