// Dorisync keeps one Apache Doris cluster in step with another.
package main

import (
	"os"

	"github.com/dorisync/dorisync/internal/cli"
)

func main() { os.Exit(cli.Main(cli.Args(os.Args), os.Stdout, os.Stderr)) }
