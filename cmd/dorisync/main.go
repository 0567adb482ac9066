// Dorisync keeps Apache Doris in step with another Doris, or with MySQL, MariaDB or PostgreSQL.
package main

import (
	"os"

	"github.com/dorisync/dorisync/internal/cli"
)

func main() { os.Exit(cli.Main(cli.Args(os.Args), os.Stdout, os.Stderr)) }
