package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// cpu is seconds of user and system time. They are NaN where the system does not tell them.
type cpu struct{ replicator, standIns float64 }

// meter returns a function that gives the CPU used since.
func (r *rig) meter() func() cpu { return meter(r.process) }

func meter(p *process) func() cpu {
	read := func() cpu { return cpu{cpuSeconds(p.cmd.Process.Pid), cpuSeconds(os.Getpid())} }
	before := read()
	return func() cpu {
		now := read()
		return cpu{now.replicator - before.replicator, now.standIns - before.standIns}
	}
}

// cpuSeconds reads Linux's /proc, since the portable calls tell only of a child that has ended.
func cpuSeconds(pid int) float64 {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // no text gives NaN
	return parseStat(string(stat))
}

func parseStat(stat string) float64 {
	const userField, systemField, ticksPerSecond = 11, 12, 100 // fields count from the end of the program's name
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= systemField {
		return math.NaN()
	}
	user, userErr := strconv.ParseFloat(fields[userField], 64)
	system, systemErr := strconv.ParseFloat(fields[systemField], 64)
	if userErr != nil || systemErr != nil {
		return math.NaN()
	}
	return (user + system) / ticksPerSecond
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMemory returns the most bytes that a process has had resident, as Linux tells.
func peakMemory(pid int) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	found := highWaterMark.FindSubmatch(status)
	if found == nil {
		return 0, errors.Join(errors.New("this system does not tell a process's peak memory"), err)
	}
	kilobytes, err := strconv.ParseInt(string(found[1]), 10, 64)
	return kilobytes << 10, err
}
