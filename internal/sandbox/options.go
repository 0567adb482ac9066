package sandbox

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
)

const (
	maxBackends  = 64
	maxFrontends = 9
)

// Options describes a cluster. The zero value is one stand-in FE and one BE, on free ports.
type Options struct {
	QueryPort, RPCPort, HTTPPort int           // of the first FE; 0 picks a free port
	Backends                     int           // default 1; each on its own loopback address, so that replicas spread
	Frontends                    int           // default 1
	RTT                          time.Duration // delays each reply that a client of the cluster sees
	FEHome                       string        // run the real FE in this folder instead of the stand-in
	Version                      string        // the stand-ins act as "2.1" or "3.0"; empty is current
	Media                        []string      // each BE's disks, HDD or SSD; default HDD
	DiscardLoads                 bool          // for benchmarks: the BEs count the lines of Stream Loads, and store nothing
	TLS                          *tls.Config   // if set, the stand-in FEs offer TLS on their SQL ports
	Logger                       *slog.Logger
}

func (o Options) withDefaults() Options {
	o.Backends, o.Frontends = cmp.Or(o.Backends, 1), cmp.Or(o.Frontends, 1)
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	if len(o.Media) == 0 {
		o.Media = []string{"HDD"}
	}
	return o
}

func (o Options) check() error {
	taken := map[int]bool{}
	for _, port := range []int{o.QueryPort, o.RPCPort, o.HTTPPort} {
		if port < 0 || port > 65535 {
			return fmt.Errorf("port %d is out of range: give 1 to 65535, or 0 for a free one", port)
		}
		if port != 0 && taken[port] {
			return fmt.Errorf("port %d is given twice: the query, RPC and HTTP ports must differ", port)
		}
		taken[port] = true
	}
	switch {
	case o.Backends < 1 || o.Backends > maxBackends:
		return fmt.Errorf("cannot run %d backends: give 1 to %d", o.Backends, maxBackends)
	case o.Frontends < 1 || o.Frontends > maxFrontends:
		return fmt.Errorf("cannot run %d frontends: give 1 to %d", o.Frontends, maxFrontends)
	case o.RTT < 0:
		return fmt.Errorf("the round-trip time %s is negative", o.RTT)
	case o.Version != "" && o.Version != "2.1" && o.Version != "3.0":
		return fmt.Errorf("cannot act as Doris %q: give 2.1 or 3.0, or nothing for the current version", o.Version)
	case o.Version != "" && o.FEHome != "":
		return errors.New("a real FE has its own version: give either the FE's folder or a Doris version")
	}
	return nil
}

func (o Options) media() ([]agent.Medium, error) {
	var media []agent.Medium
	for _, name := range o.Media {
		switch strings.ToUpper(name) {
		case "HDD":
			media = append(media, agent.HDD)
		case "SSD":
			media = append(media, agent.SSD)
		default:
			return nil, fmt.Errorf("unknown storage medium %q: give HDD or SSD", name)
		}
	}
	return media, nil
}
