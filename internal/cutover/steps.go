package cutover

import (
	"cmp"
	"net"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

// courses are the steps of each kind. The promotion comes just before StepPromoting.
var courses = map[job.CutoverKind][]job.CutoverStep{
	job.Switchover: {
		job.StepVerifying, job.StepPreparing, job.StepDraining,
		job.StepPromoting, job.StepDemoting, job.StepWaiting, job.StepReopening, job.StepReversing,
	},
	job.Failover: {job.StepSettling, job.StepPromoting},
	job.Failback: {job.StepPreparing, job.StepDemoting, job.StepReopening, job.StepReversing},
}

// A record is a cutover as it is stored. Whether it has promoted the target, and whether it is
// over, only its job tells.
type record struct {
	job.Cutover
	// Quiet is the source's last record as of the first moment at which nothing ran there.
	Quiet int64 `json:"quiet,omitempty"`
	// Drains counts the times that the job was stopped, and then found to be behind.
	Drains int `json:"drains,omitempty"`
	// Announced says that the promotion is among the job's events.
	Announced bool `json:"announced,omitempty"`
}

func outline(j job.Job, request job.CutoverRequest) job.Cutover {
	place := func(at job.Endpoint) string {
		return path.Join(net.JoinHostPort(at.Host, strconv.Itoa(at.QueryPort)), at.Database, at.Table)
	}
	c := job.Cutover{Kind: request.Kind, Step: job.StepPlanned, Source: place(j.Spec.Source), Target: place(j.Spec.Target)}
	if request.Kind != job.Failover {
		c.Reverse = cmp.Or(request.Reverse, j.Reverses, j.Spec.Name+"-reverse")
	}
	return c
}

// under brings a record in line with the job's order, if that is of its kind.
func (r record) under(j job.Job, kind job.CutoverKind) record {
	order := j.Cutover
	if order == nil || order.Kind != kind {
		return r
	}
	if r.Number != order.Number {
		r = record{Cutover: outline(j, order.CutoverRequest)}
		r.Number, r.Step, r.Started = order.Number, courses[kind][0], time.UnixMilli(order.Number).UTC()
	}
	switch {
	case j.Promoted && r.before(job.StepPromoting):
		r.Step = job.StepPromoting
	case order.Abort && r.Ended.IsZero() && r.Step != job.StepAborting:
		r.Step, r.Error = job.StepAborting, "aborted by the operator"
	}
	return r
}

// before reports whether the cutover has a step, and has yet to reach it.
func (r record) before(step job.CutoverStep) bool {
	course := courses[r.Kind]
	return r.Step != job.StepAborting && slices.Index(course, r.Step) < slices.Index(course, step)
}

// next returns the step after this one, or false if this is the last.
func (r record) next() (job.CutoverStep, bool) {
	course := courses[r.Kind]
	if at := slices.Index(course, r.Step); at >= 0 && at+1 < len(course) {
		return course[at+1], true
	}
	return "", false
}

// shown is the record as the operator sees it.
func (r record) shown(j job.Job) job.Cutover {
	c := r.Cutover
	switch {
	case j.Cutover != nil && j.Cutover.Number == r.Number:
		c.Ended = time.Time{}
	case r.Ended.IsZero():
		c.Step, c.Error = job.StepAborted, "aborted for a failover"
	case r.Step == job.StepAborting:
		c.Step = job.StepAborted
	default:
		c.Step = job.StepDone
	}
	if !j.Promoted || c.Step == job.StepAborted {
		c.Promoted = time.Time{}
	}
	return c
}
