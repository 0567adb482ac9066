package api

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/dorisync/dorisync/internal/job"
)

// declare makes a job what a definition says, whether it exists or not.
func (s *server) declare(w http.ResponseWriter, r *http.Request) {
	var d definition
	name := r.PathValue("name")
	dryRun, err := querySwitch(r, "dry_run", false)
	if err = cmp.Or(err, decodeStrictly(r, &d)); err == nil && cmp.Or(d.Name, name) != name {
		err = invalid("name differs from the one in the path; leave it out")
	}
	if d.Name = name; err != nil {
		answer(w, nil, err)
		return
	}
	change, err := s.declareAgain(r.Context(), d, dryRun)
	if errors.Is(err, job.ErrNotFound) {
		change, err = s.declareNew(r.Context(), d, dryRun)
	}
	if err == nil && change.Action == job.Created && !dryRun {
		writeJSON(w, http.StatusCreated, change)
		return
	}
	answer(w, change, naming(name, err))
}

// newSpec returns the job that a definition creates, with the ports that its URLs leave out.
func (s *server) newSpec(ctx context.Context, d definition) (job.Spec, error) {
	spec, err := d.spec()
	if err != nil {
		return spec, err
	}
	return s.node.WithPorts(ctx, spec), nil
}

func (s *server) declareNew(ctx context.Context, d definition, dryRun bool) (job.Change, error) {
	spec, err := s.newSpec(ctx, d)
	if err != nil {
		return job.Change{}, err
	}
	var defaults job.Spec
	if spec.CDC != nil {
		defaults.CDC = &job.CDC{Kind: spec.CDC.Kind}
	}
	change := job.Change{Name: d.Name, Action: job.Created, Settings: differences(defaults, spec)}
	for i := range change.Settings {
		change.Settings[i].Old = ""
	}
	if dryRun {
		return change, s.node.RehearseCreate(ctx, spec)
	}
	return change, s.node.Create(ctx, spec)
}

func (s *server) declareAgain(ctx context.Context, d definition, dryRun bool) (job.Change, error) {
	change := job.Change{Name: d.Name, Action: job.Unchanged}
	replace := func(spec *job.Spec) error {
		next, err := d.successorOf(*spec)
		if err != nil {
			return err
		}
		// A default that is spelt out is no change, and must not restart the job.
		if change.Action, change.Settings = job.Unchanged, differences(*spec, next); len(change.Settings) > 0 {
			change.Action, *spec = job.Updated, next
		}
		return nil
	}
	update := s.node.Update
	if dryRun {
		update = s.node.RehearseUpdate
	}
	err := update(ctx, d.Name, replace)
	return change, err
}

// successorOf gives each key that is left out its default. But logins stay, which a file need not
// hold, and so does a mark, which someone may have set in an emergency.
func (d definition) successorOf(now job.Spec) (job.Spec, error) {
	next, err := d.bare()
	if err != nil {
		return next, err
	} else if err := d.move(&now); err != nil {
		return next, err
	}
	next.Source, next.Target, next.StopAt = now.Source, now.Target, now.StopAt
	next.Source.HostMapping, next.Target.HostMapping = nil, nil
	err = d.applyTo(&next)
	return next, err
}

// differences compares two specs by the keys of their definitions.
func differences(old, next job.Spec) (changes []job.SettingChange) {
	before, after := flatSettings(old), flatSettings(next)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		if before[key] != after[key] {
			changes = append(changes, job.SettingChange{Key: key, Old: before[key].shown, New: after[key].shown})
		}
	}
	return changes
}

// A flatValue is compared as a whole, and only one part of it is shown.
type flatValue struct{ shown, hidden string }

func flatSettings(spec job.Spec) map[string]flatValue {
	flat := map[string]flatValue{}
	d := definitionOf(spec)
	d.Name = ""
	flatten(flat, "", keysOf(d))
	for side, e := range map[string]job.Endpoint{"source.": spec.Source, "target.": spec.Target} {
		flatten(flat, side, keysOf(login{PasswordFrom: e.PasswordFrom, PlainHTTP: unlessZero(e.PlainHTTP), TLS: &job.TLS{ServerName: e.TLS.ServerName}}))
		for key, secret := range map[string]string{"password": e.Password, "tls.key": e.TLS.Key} {
			if secret != "" {
				flat[side+key] = flatValue{job.Masked, secret}
			}
		}
		for key, pem := range map[string]string{"tls.ca": e.TLS.CA, "tls.certificate": e.TLS.Certificate} {
			if pem != "" {
				flat[side+key] = flatValue{fmt.Sprintf("PEM text %.4x", sha256.Sum256([]byte(pem))), pem}
			}
		}
	}
	return flat
}

func flatten(into map[string]flatValue, prefix string, object map[string]any) {
	for key, value := range object {
		switch v := value.(type) {
		case map[string]any:
			flatten(into, prefix+key+".", v)
		case string:
			into[prefix+key] = flatValue{shown: v}
		default:
			text, _ := json.Marshal(v) // it was decoded from JSON
			into[prefix+key] = flatValue{shown: string(text)}
		}
	}
}
