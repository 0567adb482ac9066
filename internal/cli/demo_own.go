package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/recycler"
	"github.com/dorisync/dorisync/internal/sandbox"
)

const demoJob = "demo"

var plainName = regexp.MustCompile(`^[A-Za-z]\w{0,63}$`)

// An ownDemo streams a database of the user's into a sandbox.
type ownDemo struct {
	out    io.Writer
	client *client
	fe     sandbox.Frontend
	// database is the one in the sandbox.
	database string
}

func runOwnDemo(cmd *cobra.Command, request request, duration time.Duration) (err error) {
	text, _ := request["from"].(string)
	if text == "" {
		return errors.New("the flags for a job need --from, with the URL of your database")
	}
	from, err := job.ParseURL(text)
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	} else if from.Kind == job.Doris {
		return errors.New("--from: a stand-in cannot restore a real Doris's files; give a mysql://, mariadb:// or postgres:// URL")
	}
	// A terminal that closes, or a pipe's reader that leaves, must not leave a slot to fill the source's disk.
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()

	d := ownDemo{out: cmd.OutOrStdout(), database: demoJob}
	if plainName.MatchString(from.Database) && from.Database != "mysql" {
		d.database = from.Database
	}
	fmt.Fprintln(d.out, "Starting a stand-in Doris. It keeps its rows in memory, so choose among large tables with --include.")
	cluster, err := sandbox.Start(ctx, sandbox.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	d.fe = cluster.Frontends()[0]
	// The daemon's warnings are in the job's status too.
	return withDemoDaemon(cmd, slog.LevelError, func(address string) error {
		d.client = &client{server: address, timeout: 5 * time.Minute}
		return d.run(ctx, request, duration)
	})
}

// run lets no interrupt cut the job's creation or its deletion short.
func (d ownDemo) run(ctx context.Context, request request, duration time.Duration) error {
	lasting := context.WithoutCancel(ctx)
	request["name"], request["replication_num"] = demoJob, 1
	request["to"] = fmt.Sprintf("doris://root@%s:%d/%s?http_port=%d", d.fe.Host, d.fe.QueryPort, d.database, d.fe.HTTPPort)
	var status job.Status
	if err := d.client.call(lasting, "jobs", request, &status); err != nil {
		return err
	}
	printCautions(d.out, status)
	fmt.Fprintf(d.out, "\n  query   mysql -h %s -P %d -u root %s\n  status  dorisync status %s --server %s\n\nChange your database, and watch. Ctrl-C ends the demo.\n",
		d.fe.Host, d.fe.QueryPort, d.database, demoJob, d.client.server)
	if duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, duration)
		defer cancel()
	}
	d.watch(ctx, status)

	fmt.Fprintln(d.out, "\nDeleting the job, and what it made on the source.")
	return d.delete(lasting)
}

// delete hurries the recycler after a slot that is left, since the demo's store ends with it.
func (d ownDemo) delete(ctx context.Context) error {
	var deleted job.Deletion
	if err := d.client.send(ctx, http.MethodDelete, jobPath(demoJob), nil, &deleted); err != nil || deleted.Warning == "" {
		return err
	}
	for range 4 { // one pass marks it, and each later one tries
		var held job.Held
		err := cmp.Or(d.client.call(ctx, "recycler/run", recycler.Haste{Expire: true, NoWait: true}, new(any)), d.client.call(ctx, "recycler", nil, &held))
		if err == nil && !slices.ContainsFunc(held.Entries, func(e job.Entry) bool { return e.Kind == job.EntrySlot }) {
			return nil
		}
	}
	return errors.New("the source still has the demo's slot, which fills its disk; find dorisync_... in pg_replication_slots, " +
		"drop it with pg_drop_replication_slot, and drop the publication of that name")
}

// watch prints the job's progress when that changes, and each table's trouble once.
func (d ownDemo) watch(ctx context.Context, first job.Status) {
	began, last, told := time.Now(), "", map[string]bool{}
	for _, t := range troubled(first) {
		told[describeTrouble(t)] = true
	}
	for clock.Sleep(ctx, time.Second) == nil {
		var status job.Status
		err := d.client.call(ctx, jobPath(demoJob), nil, &status)
		if ctx.Err() != nil {
			return
		} else if err != nil {
			status.Health, status.Error = "unknown", &job.Failure{Message: err.Error()}
		}
		if line := demoProgress(status); line != last {
			fmt.Fprintf(d.out, "%6s  %s\n", time.Since(began).Round(time.Second), line)
			last = line
		}
		for _, t := range troubled(status) {
			if trouble := describeTrouble(t); !told[trouble] {
				fmt.Fprintln(d.out, trouble)
				told[trouble] = true
			}
		}
	}
}

func demoProgress(s job.Status) string {
	var changes int64
	if s.Stream != nil {
		changes = s.Stream.Rows
	}
	line := fmt.Sprintf("%-9s  tables: %s  changes loaded: %s  lag: %s", s.Health, countTables(s.Summary().Tables), humanize.Comma(changes), seconds(s.LagSeconds))
	if s.Error != nil {
		line += "  " + printable(s.Error.Message)
	}
	return line
}
