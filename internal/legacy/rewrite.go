package legacy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dorisync/dorisync/internal/ccr"
	"github.com/dorisync/dorisync/internal/job"
)

// plainSpec returns a spec with its passwords in it, or why ccr-syncer cannot run such a job.
func (h Handback) plainSpec(spec job.Spec) (job.Spec, error) {
	switch {
	case spec.CDC != nil:
		return spec, errors.New("ccr-syncer reads only from Doris")
	case len(spec.Include)+len(spec.Exclude) > 0:
		return spec, errors.New("ccr-syncer has no include or exclude, and would replicate the whole database; make table jobs there")
	case spec.HoldsBack():
		return spec, errors.New("ccr-syncer has no delay or stop_at, and would at once apply all that waits; clear them first")
	case h.To.Shared() && strings.ContainsAny(spec.Name, `'\`):
		return spec, errors.New("ccr-syncer cannot look up a name with a quote or a backslash in this kind of store")
	}
	for _, e := range []*job.Endpoint{&spec.Source, &spec.Target} {
		resolved, err := h.Engine.Secrets.Resolve(*e)
		if err = cmp.Or(err, plainEndpoint(resolved)); err != nil {
			return spec, err
		}
		e.Password = resolved.Password
	}
	return spec, nil
}

func plainEndpoint(e job.Endpoint) error {
	if config, _ := e.TLS.Config(e.Host); config != nil {
		return errors.New("ccr-syncer has no TLS")
	} else if !utf8.ValidString(e.Password) {
		return errors.New("ccr-syncer cannot store a password that is not UTF-8")
	}
	for from, to := range e.HostMapping {
		for _, address := range []string{from, to} {
			if _, _, err := net.SplitHostPort(address); err == nil {
				return fmt.Errorf("ccr-syncer maps only hosts, and host_mapping has the port of %s", address)
			}
		}
	}
	return nil
}

// rewrite makes r the paused record of a job, and says where that will go on from.
func (r *record) rewrite(j job.Job, spec job.Spec, b ccr.Bequest) (done string, err error) {
	src, dest := endpointFields(spec.Source, b.SourceFrontends), endpointFields(spec.Target, b.TargetFrontends)
	extra := fields{"reuse_binlog_label": spec.ReuseLabels}
	changes := fields{"name": r.name, "sync_type": 0, "state": statePaused, "src": src, "dest": dest, "extra": extra, "replication_num": cmp.Or(spec.ReplicationNum, -1)}
	if spec.IsTableJob() {
		changes["sync_type"] = 1
	}
	if !b.Untouched || b.Obstacles != nil {
		extra["skip_binlog"] = false
	}
	if len(b.Skips) == 1 {
		extra["skip_binlog"], extra["skip_by"], extra["skip_commit_seq"] = true, "silence", b.Skips[0]
	}
	if b.SourceDB != 0 && b.TargetDB != 0 {
		src["db_id"], dest["db_id"] = b.SourceDB, b.TargetDB
	}
	for id, heir := range b.Tables {
		if spec.IsTableJob() {
			src["table"], src["table_id"], dest["table_id"] = heir.Name, id, heir.TargetID
		}
	}

	progress := r.progress
	switch {
	case b.Obstacles != nil:
		done, progress = "handed back for a full copy: "+strings.Join(b.Obstacles, "; "), nil
	case b.Untouched:
		done = "handed back as ccr-syncer left it"
	default:
		old, _ := parseProgress(r.progress) // a damaged one has no id to keep clear of
		p := resting(r.name, spec.IsTableJob(), b.Heritage)
		// A backup that has the id in its label would be taken for the next copy's.
		p.SyncID, p.CreatedAt = max(time.Now().Unix(), old.SyncID+1), j.Created.Unix()
		done = fmt.Sprint("handed back at commit seq ", p.Applied)
		if progress, err = json.Marshal(p); err != nil {
			return "", err
		}
	}
	info, err := overlay(r.info, changes)
	if err == nil {
		r.info, r.progress, r.owner = info, progress, cmp.Or(r.owner, defaultOwner)
	}
	return done, err
}

// labelText matches a job's name that ccr-syncer can put into the label of a backup.
var labelText = regexp.MustCompile(`^[\pL\w:-]+$`)

// losses names what a job does without under ccr-syncer, and what it leaves on the target.
func losses(j job.Job, ledger []job.Entry) (notes []string) {
	spec := j.Spec
	for _, loss := range []struct {
		holds bool
		note  string
	}{
		{j.Desynced, "it was desynced, and is paused"},
		{spec.Source.PasswordFrom != "" || spec.Target.PasswordFrom != "", "the password that it referred to is now in ccr-syncer's store"},
		{spec.RequireApproval, "ccr-syncer has no require_approval, and recopies without asking"},
		{spec.ReplicationAllocation != "", "ccr-syncer has no replication_allocation: new tables get the source's"},
		{spec.WithDefaults().Medium != job.MediumAdaptive, "ccr-syncer has no storage_medium"},
		{spec.CleanTarget, "for clean_target, start ccr-syncer with -feature_clean_table_and_partitions"},
		{!labelText.MatchString(spec.Name), "its name does not fit a Doris label, so any copy of ccr-syncer's will fail"},
	} {
		if loss.holds {
			notes = append(notes, loss.note)
		}
	}
	for _, e := range ledger {
		if e.Kind == job.EntryTable {
			notes = append(notes, fmt.Sprintf("the displaced table %s stays on the target until dorisync's recycler runs", e.Name))
		}
	}
	return notes
}
