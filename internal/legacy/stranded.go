package legacy

import (
	"context"
	"errors"
	"strings"

	"github.com/dorisync/dorisync/internal/job"
)

// stranded lists the records that are left once all others are adopted, and that no job stands in for.
func (t Takeover) stranded(ctx context.Context) (all []job.Stranded, err error) {
	err = oldStore{t.From}.each(ctx, func(ctx context.Context, r *record) error {
		if !r.unclaimed() && r.claim.phase == adopted {
			return nil
		}
		own, err := t.To.Get(ctx, r.name)
		if err != nil && !errors.Is(err, job.ErrNotFound) {
			return err
		}
		s := job.Stranded{Name: strings.ToValidUTF8(r.name, "\ufffd"), NameTaken: err == nil}
		switch old, _, unfit := r.job(); {
		case !r.unclaimed() && r.claim.phase != claimed && s.NameTaken:
			t.Log.Warn("a handback of the job was cut short; run it again, or resume the job", "job", r.name)
			return nil
		case !r.unclaimed() && r.claim.phase != claimed:
			s.Cause = "its handback was cut short; run that again"
		case s.NameTaken && (unfit != nil || own.Spec.SharesTarget(old.Spec)):
			return t.standIn(ctx, r)
		case unfit != nil:
			s.Cause = unfit.Error() + "; create the job anew, or mend or remove its record and start again"
		default:
			s.Cause = "dorisync has another job of that name; delete one of the two, and start again"
		}
		all = append(all, s)
		t.Log.Error(s.Problem(), "job", r.name)
		return nil
	})
	return all, err
}

// standIn pauses a record whose work a job of dorisync's does, so that the target has one writer.
func (t Takeover) standIn(ctx context.Context, r *record) error {
	t.Log.Warn("the job stands in for one of ccr-syncer's that was not taken over; remove that from its store", "job", r.name)
	pause, damaged := r.setPaused(true)
	if damaged != nil {
		return nil //nolint:nilerr // ccr-syncer cannot run it either
	}
	return t.From.Write(ctx, pause)
}
