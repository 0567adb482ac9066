// Package cdc holds the scenarios that stream from MySQL, MariaDB and PostgreSQL, and a
// generator of random ones. Package scenario plays them, and docs/testing.md has their language.
package cdc
