package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/job"
)

func nodesCommand() *cobra.Command {
	c := newJobCommand(&cobra.Command{
		Use:     "nodes",
		Short:   "List the daemons that share the store",
		Example: "  dorisync nodes\n  dorisync nodes --json",
	}, 0, 0)
	c.RunE = func(*cobra.Command, []string) error {
		return ask(c, http.MethodGet, "nodes", nil, func(out io.Writer, list struct{ Nodes []job.Node }) error {
			w := newTable(out)
			fmt.Fprintln(w, "NAME\tADDRESS\tSTATE\tJOBS\tVERSION\tSTARTED")
			for _, n := range list.Nodes {
				state := map[bool]string{true: "alive", false: "dead"}[n.Alive]
				fmt.Fprintf(w, "%s\t%s\t%s\t%d\t%s\t%s\n",
					printable(n.Name), cmp.Or(printable(n.Address), "-"), state, len(n.Jobs), cmp.Or(printable(n.Version), "-"), localTime(n.Started))
			}
			return w.Flush()
		})
	}
	return c.Command
}
