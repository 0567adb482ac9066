package cli

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/sandbox"
)

func sandboxCommand() *cobra.Command {
	var o sandbox.Options
	cmd := &cobra.Command{
		Use:   "sandbox",
		Short: "Run a stand-in Doris cluster on loopback",
		Long: "Run a stand-in Doris cluster on loopback, until interrupted. It prints a line that starts with \"ready\",\n" +
			"takes root with no password, and keeps its data in memory.",
		Example: "  dorisync sandbox --backends 3\n  mysql -h 127.0.0.1 -P 9030 -u root",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return runSandbox(cmd, o) },
	}
	flags := cmd.Flags()
	flags.IntVar(&o.QueryPort, "query-port", 9030, "the FE's MySQL `port`; 0 picks a free one")
	flags.IntVar(&o.RPCPort, "rpc-port", 9020, "the FE's Thrift `port`; 0 picks a free one")
	flags.IntVar(&o.HTTPPort, "http-port", 8030, "the FE's HTTP `port`; 0 picks a free one")
	flags.IntVar(&o.Backends, "backends", 1, "how many BEs to run")
	flags.IntVar(&o.Frontends, "frontends", 1, "how many FEs to run; all but the first take free ports")
	flags.DurationVar(&o.RTT, "rtt", 0, "delay each reply by this long, such as 20ms")
	flags.StringVar(&o.FEHome, "fe-home", "", "run the real Doris FE in this `folder`; it listens on all interfaces")
	flags.StringVar(&o.Version, "doris-version", "", "act as Doris `2.1` or 3.0 instead of the current version")
	flags.StringSliceVar(&o.Media, "media", []string{"HDD"}, "each BE's `disks`: HDD, SSD or both")
	return cmd
}

func runSandbox(cmd *cobra.Command, o sandbox.Options) error {
	if o.Backends == 0 || o.Frontends == 0 { // which Options would take for its default
		return fmt.Errorf("--backends and --frontends must be at least 1; see '%s --help'", cmd.CommandPath())
	}
	o.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	cluster, err := sandbox.Start(cmd.Context(), o)
	if err != nil {
		return err
	}
	var backends []string
	for _, b := range cluster.Backends() {
		backends = append(backends, b.HTTPAddr())
	}
	out, fes := cmd.OutOrStdout(), cluster.Frontends()
	for i, fe := range fes[1:] {
		fmt.Fprintf(out, "frontend %d: %s\n", i+2, describeFrontend(fe))
	}
	fmt.Fprintf(out, "ready %s backends=%s\n", describeFrontend(fes[0]), strings.Join(backends, ","))
	fmt.Fprintf(out, "connect with: mysql -h %s -P %d -u root\n", fes[0].Host, fes[0].QueryPort)
	<-cmd.Context().Done()
	return cluster.Close()
}

func describeFrontend(fe sandbox.Frontend) string {
	return fmt.Sprintf("host=%s query_port=%d rpc_port=%d http_port=%d", fe.Host, fe.QueryPort, fe.RPCPort, fe.HTTPPort)
}
