package job

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"path"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// MaxNameLength is the most bytes of a job's name, and of every other name and pattern in a spec.
const MaxNameLength = 512

// shortest bounds the intervals of a spec.
const shortest = 10 * time.Millisecond

var allocationText = regexp.MustCompile(`^\s*tag\.location\.\w+\s*:\s*[1-9]\d*\s*(,\s*tag\.location\.\w+\s*:\s*[1-9]\d*\s*)*$`)

// Validate finds what is wrong with a spec without asking a cluster.
func (s Spec) Validate() error {
	if err := cmp.Or(validateName(s.Name), s.checkLimits()); err != nil {
		return &InvalidError{Problem: err.Error()}
	}
	thrift := s.CDC == nil
	if err := cmp.Or(s.Source.validateAs("src", thrift), s.Target.validateAs("dest", thrift)); err != nil {
		return err
	}
	if err := cmp.Or(s.validateCDC(), s.validateOptions(), s.validateDelay(), s.validateRates(), s.Verify.validate()); err != nil {
		return &InvalidError{Problem: err.Error()}
	}
	return nil
}

func validateName(name string) error {
	switch {
	case name == "":
		return errors.New("name is empty")
	case len(name) > MaxNameLength:
		return fmt.Errorf("name is too long: %d bytes, and the limit is %d", len(name), MaxNameLength)
	case hasControl(name):
		return fmt.Errorf("name holds a control character: %q", name)
	}
	return nil
}

func (s Spec) validateOptions() error {
	s = s.WithDefaults()
	switch {
	case (s.Source.Table == "") != (s.Target.Table == ""):
		return errors.New("src/dest are not both db or table sync; set table in both or in neither")
	case s.IsTableJob() && (len(s.Include)+len(s.Exclude) > 0 || s.CleanTarget):
		return errors.New("include, exclude and clean_target are for database jobs; leave them out, or leave out table")
	case s.ReplicationNum < 0:
		return fmt.Errorf("replication_num is invalid: %d; use 1 or more", s.ReplicationNum)
	case s.ReplicationNum > 0 && s.ReplicationAllocation != "":
		return errors.New("replication_num and replication_allocation are both set; give one")
	case s.ReplicationAllocation != "" && !allocationText.MatchString(s.ReplicationAllocation):
		return fmt.Errorf("replication_allocation is invalid: %q; write it like \"tag.location.default: 3\"", s.ReplicationAllocation)
	case !slices.Contains([]Medium{MediumAdaptive, MediumSame, MediumHDD, MediumSSD}, s.Medium):
		return fmt.Errorf("storage_medium is invalid: %q; use adaptive, same, hdd or ssd", s.Medium)
	case s.CopyBatchTables < 1:
		return fmt.Errorf("copy_batch_tables is invalid: %d; use 1 or more", s.CopyBatchTables)
	case s.ReconcileInterval < shortest:
		return fmt.Errorf("reconcile_interval is invalid: %s; use %s or more", s.ReconcileInterval, shortest)
	case s.StallAfter < shortest:
		return fmt.Errorf("stall_after is invalid: %s; use %s or more", s.StallAfter, shortest)
	}
	for _, pattern := range slices.Concat(s.Include, s.Exclude) {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
			return fmt.Errorf("the include or exclude pattern %q is invalid; use *, ? and [a-z], and \\ to escape them", pattern)
		}
	}
	return nil
}

func (s Spec) validateRates() error {
	switch {
	case s.MaxRowsPerSecond < 0:
		return fmt.Errorf("max_rows_per_second is invalid: %d; use 1 or more, or 0 for no limit", s.MaxRowsPerSecond)
	case s.MaxLoadsPerSecond < 0:
		return fmt.Errorf("max_loads_per_second is invalid: %d; use 1 or more, or 0 for no limit", s.MaxLoadsPerSecond)
	}
	return nil
}

// Validate finds what is wrong with an endpoint, which is the given side of a job between two
// Doris clusters.
func (e Endpoint) Validate(side string) error { return e.validateAs(side, true) }

func (e Endpoint) validateAs(side string, needsThrift bool) error {
	if err := cmp.Or(e.checkLimits(), e.validate(needsThrift), e.validateAccess()); err != nil {
		return &InvalidError{Side: side, Problem: err.Error()}
	}
	return nil
}

func (e Endpoint) validate(needsThrift bool) error {
	switch {
	case e.Host == "":
		return errors.New("host is empty")
	case !validHost(e.Host):
		return fmt.Errorf("host is invalid: %q; give a bare name or IP address", e.Host)
	case !validPort(e.QueryPort):
		return fmt.Errorf("port is invalid: %d", e.QueryPort)
	case !validPort(e.RPCPort) && (needsThrift || e.RPCPort != 0):
		return fmt.Errorf("thrift_port is invalid: %d", e.RPCPort)
	case !validPort(e.HTTPPort) && e.HTTPPort != 0:
		return fmt.Errorf("http_port is invalid: %d", e.HTTPPort)
	case e.User == "":
		return errors.New("user is empty")
	case e.Database == "":
		return errors.New("database is empty")
	}
	for from, to := range e.HostMapping {
		if !validAddress(from) || !validAddress(to) {
			return fmt.Errorf("host_mapping is invalid: %q to %q; each is a host or host:port", from, to)
		}
	}
	return nil
}

var hostName = regexp.MustCompile(`^[\w.-]+$`)

func validHost(host string) bool { return hostName.MatchString(host) || net.ParseIP(host) != nil }
func validPort(port int) bool    { return 0 < port && port < 1<<16 }

func validAddress(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return validHost(address)
	}
	n, err := strconv.Atoi(port)
	return err == nil && validHost(host) && validPort(n)
}
