package api

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/dorisync/dorisync/internal/job"
)

// A definition is a job in /api/v1's words. It makes a new spec, or amends a stored one, in
// which a key that is left out keeps its value.
type definition struct {
	Name   string `json:"name,omitempty"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	Source login  `json:"source,omitzero"`
	Target login  `json:"target,omitzero"`
	options
	holdback
	cdcOptions
	verifyOptions
}

// spec returns the job that the definition creates, but for the ports that it leaves out.
func (d definition) spec() (job.Spec, error) {
	spec, err := d.bare()
	if err == nil {
		err = d.applyTo(&spec)
	}
	return spec, err
}

// bare returns the job that the definition's name and URLs make.
func (d definition) bare() (job.Spec, error) {
	from, err := locate("from", d.From)
	if err != nil {
		return job.Spec{}, err
	}
	to, err := locate("to", d.To)
	if err != nil {
		return job.Spec{}, err
	} else if to.Kind != job.Doris {
		return job.Spec{}, invalid("to: a job writes to Doris; write it like doris://user@host:9030/database")
	}
	spec := job.Spec{Name: d.Name, Source: from.Endpoint, Target: to.Endpoint}
	if from.Kind != job.Doris {
		spec.CDC = &job.CDC{Kind: from.Kind, Schema: from.Schema}
	}
	return spec, cmp.Or(d.Source.agrees("src", from), d.Target.agrees("dest", to))
}

func locate(key, text string) (job.Location, error) {
	if text == "" {
		return job.Location{}, invalid("%s is missing; give a URL such as doris://user@host:9030/database", key)
	}
	l, err := job.ParseURL(text)
	if err != nil {
		return l, invalid("%s: %v", key, err)
	}
	return l, nil
}

// amend edits the spec of a job that exists.
func (d definition) amend(spec *job.Spec) error {
	spec.Name = cmp.Or(d.Name, spec.Name)
	return cmp.Or(d.move(spec), d.applyTo(spec))
}

// move follows a database to another address, as after a failover.
func (d definition) move(spec *job.Spec) error {
	for _, side := range []struct {
		key, name, url string
		login          login
		now            job.Location
		endpoint       *job.Endpoint
	}{
		{"from", "src", d.From, d.Source, spec.WithDefaults().From(), &spec.Source},
		{"to", "dest", d.To, d.Target, spec.To(), &spec.Target},
	} {
		if side.url == "" {
			continue
		}
		next, err := locate(side.key, side.url)
		if err != nil {
			return err
		}
		if err := cmp.Or(side.login.agrees(side.name, next), checkMove(side.key, side.now, next)); err != nil {
			return err
		}
		relocate(side.endpoint, next.Endpoint)
	}
	return nil
}

// checkMove lets only a log's server move. Its positions tell a stranger from a replica, and
// Doris's ids do not.
func checkMove(key string, now, next job.Location) error {
	switch {
	case next.Kind != now.Kind || next.Database != now.Database || next.Table != now.Table || cmp.Or(next.Schema, now.Schema) != now.Schema:
		return invalid("%s cannot name another database; create another job", key)
	case now.Kind == job.Doris && (next.Host != now.Host || next.QueryPort != now.QueryPort):
		return invalid("%s cannot name another Doris FE; the job finds the others by itself, and host_mapping gives one a new address", key)
	}
	return nil
}

// relocate never takes a stored password to another server, which might be the caller's own.
func relocate(e *job.Endpoint, next job.Endpoint) {
	if next.Password != "" || next.Host != e.Host || next.QueryPort != e.QueryPort {
		e.Password, e.PasswordFrom = next.Password, ""
	}
	e.Host, e.QueryPort, e.User = next.Host, next.QueryPort, cmp.Or(next.User, e.User)
	e.RPCPort, e.HTTPPort = cmp.Or(next.RPCPort, e.RPCPort), cmp.Or(next.HTTPPort, e.HTTPPort)
	if next.TLS.Mode == job.TLSDisable {
		e.TLS = job.TLS{}
	}
	e.TLS.Mode = cmp.Or(next.TLS.Mode, e.TLS.Mode)
}

func (d definition) applyTo(spec *job.Spec) error {
	if err := cmp.Or(d.Source.applyTo(&spec.Source, "src"), d.Target.applyTo(&spec.Target, "dest"),
		d.options.applyTo(spec), d.holdback.applyTo(spec), d.verifyOptions.applyTo(&spec.Verify)); err != nil {
		return err
	}
	if spec.CDC != nil {
		return d.cdcOptions.applyTo(spec.CDC)
	} else if keys := slices.Sorted(maps.Keys(keysOf(d.cdcOptions))); len(keys) > 0 {
		return invalid("%s is for a MySQL or PostgreSQL source; leave it out", keys[0])
	}
	return nil
}

// definitionOf returns a spec with its defaults, and with nothing of how it logs in but its
// users and TLS modes.
func definitionOf(spec job.Spec) definition {
	spec = spec.WithDefaults()
	d := definition{
		Name: spec.Name, From: spec.From().String(), To: spec.To().String(), options: optionsOf(spec), holdback: holdbackOf(spec), verifyOptions: verifyOptionsOf(spec),
		Source: login{HostMapping: spec.Source.HostMapping}, Target: login{HostMapping: spec.Target.HostMapping},
	}
	if spec.CDC != nil {
		d.cdcOptions = cdcOptionsOf(spec.CDC)
	}
	return d
}

// keysOf returns what is set in a part of a definition, by its JSON keys.
func keysOf(part any) (keys map[string]any) {
	text, _ := json.Marshal(part) // it holds only plain values
	_ = json.Unmarshal(text, &keys)
	return keys
}
