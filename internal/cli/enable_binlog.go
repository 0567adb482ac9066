package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

const dorisPasswordVariable = "DORISYNC_DORIS_PASSWORD"

// enabler turns binlogs on in one database.
type enabler struct {
	cluster  *doris.Cluster
	database string
	ttl      time.Duration
	out      io.Writer
	// turnedOn are the tables that lacked a binlog.
	turnedOn []string
}

func enableBinlogCommand() *cobra.Command {
	config := doris.Config{Role: "source"}
	e := enabler{turnedOn: []string{}}
	var tables []string
	var from, mode, caFile string
	cmd := &cobra.Command{
		Use:   "enable-binlog",
		Short: "Turn the binlog on for a Doris database and its tables",
		Long: "Turn the binlog on for each table of a database that lacks it, and then for the database. It is safe to repeat.\n" +
			"The password comes from " + dorisPasswordVariable + ".",
		Example: "  dorisync enable-binlog --from doris://root@fe1/shop\n  dorisync enable-binlog --host 10.0.0.1 --database shop",
		Args:    withoutJobURL(cobra.NoArgs),
	}
	f := cmd.Flags()
	f.StringVar(&from, "from", "", "the `URL` of the database or table, as doris://USER@HOST:PORT/DATABASE[/TABLE]")
	f.StringVar(&config.Address.Host, "host", "127.0.0.1", "any FE")
	f.IntVar(&config.Address.QueryPort, "port", 9030, "its MySQL `port`")
	f.StringVar(&config.User, "user", "root", "an account that may alter the database")
	f.StringVar(&e.database, "database", "", "the database's `NAME`")
	f.StringArrayVar(&tables, "table", nil, "only the table of this `NAME`, for a table job; may be repeated")
	f.DurationVar(&e.ttl, "ttl", 24*time.Hour, "how long Doris keeps a record; longer than the first copy takes")
	f.StringVar(&mode, "sslmode", "", "TLS `MODE`: require, verify-ca or verify-full")
	f.StringVar(&caFile, "ca-file", "", "PEM `FILE` with the CA of the FEs' certificates")
	asJSON := f.Bool("json", false, "print JSON")
	for _, part := range []string{"host", "port", "user", "database"} {
		cmd.MarkFlagsMutuallyExclusive("from", part)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if from != "" {
			at, err := job.ParseURL(from)
			if err != nil || at.Kind != job.Doris {
				return fmt.Errorf("--from: %w", cmp.Or(err, errors.New("give a doris:// URL")))
			} else if at.Table != "" {
				tables = append(tables, at.Table)
			}
			config.Address, config.User, config.Password = doris.Frontend{Host: at.Host, QueryPort: at.QueryPort}, cmp.Or(at.User, config.User), at.Password
			e.database, mode = at.Database, cmp.Or(mode, string(at.TLS.Mode))
		}
		if e.database == "" {
			return errors.New("db is empty: name it with --database, or with the script's -d")
		} else if e.ttl < time.Second {
			return fmt.Errorf("--ttl %s: give at least 1s", e.ttl)
		}
		if config.TLS, err = frontendTLS(mode, caFile); err != nil {
			return err
		}
		config.Password = cmp.Or(config.Password, os.Getenv(dorisPasswordVariable))
		e.cluster, e.out = doris.Open(config), cmd.OutOrStdout()
		defer e.cluster.Close()
		return e.run(cmd.Context(), tables, *asJSON)
	}
	return cmd
}

func (e *enabler) run(ctx context.Context, tables []string, asJSON bool) (err error) {
	out := e.out
	if asJSON {
		e.out = io.Discard
	}
	if len(tables) > 0 {
		err = e.enableTables(ctx, tables)
	} else {
		err = e.enableDatabase(ctx)
	}
	if err != nil || !asJSON {
		return err
	}
	return printJSON(out, map[string]any{"database": e.database, "tables_turned_on": e.turnedOn})
}

func frontendTLS(mode, caFile string) (*tls.Config, error) {
	settings := job.TLS{Mode: job.TLSMode(strings.ToLower(mode))}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("--ca-file: %w", err)
		}
		settings.Mode, settings.CA = cmp.Or(settings.Mode, job.TLSVerifyFull), string(pem)
	}
	return settings.Config("")
}

func (e *enabler) enableDatabase(ctx context.Context) error {
	properties, err := e.cluster.DatabaseProperties(ctx, e.database)
	if err != nil {
		return err
	} else if properties["binlog.enable"] == "true" {
		fmt.Fprintf(e.out, "db %s binlog is enable\n", printable(e.database)) // as ccr-syncer's script says
		return nil
	}
	objects, err := e.cluster.Objects(ctx, e.database)
	if err != nil {
		return err
	}
	maps.DeleteFunc(objects, func(_ string, kind doris.ObjectKind) bool { return kind == doris.ViewObject })
	if err := e.enableTables(ctx, slices.Sorted(maps.Keys(objects))); err != nil {
		return err
	}
	if err = e.cluster.EnableDatabaseBinlog(ctx, e.database, e.ttl); err == nil {
		fmt.Fprintf(e.out, "enable db %s binlog\n", printable(e.database))
	}
	return err
}

func (e *enabler) enableTables(ctx context.Context, tables []string) error {
	lines := map[doris.Enabled]string{
		doris.TurnedOn: "enable table %s binlog\n", doris.AlreadyOn: "table %s binlog is enable\n", doris.NoBinlog: "table %s is external, and has no binlog\n",
	}
	for _, table := range tables {
		found, err := e.cluster.EnableTableBinlog(ctx, e.database, table, e.ttl)
		if err != nil {
			return err
		} else if found == doris.TurnedOn {
			e.turnedOn = append(e.turnedOn, table)
		}
		fmt.Fprintf(e.out, lines[found], printable(table))
	}
	return nil
}
