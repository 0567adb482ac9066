// Dorisync keeps one Apache Doris cluster in step with another.
package main

import (
	"os"

	"github.com/dorisync/dorisync/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr)) }
