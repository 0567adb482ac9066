package cli

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/job"
)

func createCommand() *cobra.Command {
	c := newJobCommand(&cobra.Command{
		Use:   "create NAME --from URL --to URL",
		Short: "Start a job",
		Long: "Check both sides, create the target's database and tables, copy them, and stream their changes.\n\n" +
			"  mysql://USER@HOST:3306/DATABASE      also mariadb://\n" +
			"  postgres://USER@HOST:5432/DATABASE   ?schema=public\n" +
			"  doris://USER@HOST:9030/DATABASE      between two Doris clusters, /TABLE may follow\n\n" +
			"An FE is asked for its other ports, unless ?rpc_port= or ?http_port= gives them; behind a proxy, give them.\n" +
			"Each URL takes ?sslmode= too. Passwords come from " + passwordVariable("source") + " and " + passwordVariable("target") + ",\n" +
			"or from the URL, percent-encoded, where other users of this machine can see them.",
		Example: "  dorisync create shop --from mysql://repl@db1/shop --to doris://root@fe1/shop\n" +
			"  dorisync create crm --from 'postgres://repl@db2/crm?sslmode=verify-full' --source-ca ca.pem --to doris://root@fe1/crm \\\n" +
			"      --exclude 'tmp_*' --rename people=contacts --exclude-column people.ssn\n" +
			"  dorisync create standby --from doris://root@fe1/shop --to doris://root@fe2/shop",
	}, 1, 1)
	settings := addSettings(c.Flags(), creates)
	c.RunE = func(_ *cobra.Command, args []string) error {
		request, err := settings.request()
		if err != nil {
			return err
		} else if request["from"] == nil || request["to"] == nil {
			return fmt.Errorf("give both --from and --to, for example:\n%s", c.Example)
		}
		request["name"] = args[0]
		return ask(c, http.MethodPost, "jobs", request, func(out io.Writer, s job.Status) error {
			printCautions(out, s)
			_, err := fmt.Fprintf(out, "Created the job %s. To see how it is doing: %s\n", printable(s.Name), c.commandOn("status", s.Name))
			return err
		})
	}
	return c.Command
}

// printCautions prints what the user of a new job has to know.
func printCautions(out io.Writer, s job.Status) {
	for _, e := range s.Events {
		told := slices.ContainsFunc(troubled(s), func(t job.TableStatus) bool { return strings.Contains(e.Message, t.Cause) })
		if e.Kind == "warning" && !told {
			fmt.Fprintln(out, "Warning:", describeEvent(e))
		}
	}
	for _, t := range troubled(s) {
		fmt.Fprintln(out, describeTrouble(t))
	}
	if s.Error != nil {
		fmt.Fprintln(out, "The job is failing, and keeps trying:", printable(s.Error.Message))
	}
}

// troubled lists the tables that will not follow their source unless the user acts.
func troubled(s job.Status) []job.TableStatus {
	return slices.DeleteFunc(slices.Clone(s.Tables), func(t job.TableStatus) bool {
		return t.State != job.TableNotReplicated && t.State != job.TableHalted
	})
}

func describeTrouble(t job.TableStatus) string {
	return fmt.Sprintf("The table %s is %s: %s", printable(t.Name), words(t.State), printable(t.Cause))
}
