package store

import (
	"encoding/json"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/secret"
)

// Only jobs and ledger entries hold endpoints. With a key those are sealed whole, and bound to
// their row's id, so that no edit of the store can send a password to another host.

// jobBody is a job as it is stored.
type jobBody struct {
	job.Job
	// Sealed stands in for the spec's source and target.
	Sealed secret.Sealed `json:"sealed,omitempty"`
}

func encodeJob(keys secret.Keys, j job.Job) (string, error) {
	body := jobBody{Job: j}
	if keys.Sealer() != "" {
		endpoints, err := json.Marshal([]job.Endpoint{j.Spec.Source, j.Spec.Target})
		if err != nil {
			return "", err
		}
		if body.Sealed, err = keys.Seal(endpoints, "job "+j.ID); err != nil {
			return "", err
		}
		body.Spec.Source, body.Spec.Target = job.Endpoint{}, job.Endpoint{}
	}
	text, err := json.Marshal(body)
	return string(text), err
}

// decodeJob fills in all of j but its epoch and its node.
func decodeJob(keys secret.Keys, text []byte, j *job.Job) error {
	body := jobBody{Job: *j}
	err := json.Unmarshal(text, &body)
	if *j = body.Job; err != nil || body.Sealed == "" {
		return err
	}
	endpoints, err := keys.Open(body.Sealed, "job "+j.ID)
	if err != nil {
		return err
	}
	return json.Unmarshal(endpoints, &[]*job.Endpoint{&j.Spec.Source, &j.Spec.Target})
}

// entryBody is the part of an entry that no query looks at.
type entryBody struct {
	Job     string          `json:"job"`
	Kind    job.EntryKind   `json:"kind"`
	Name    string          `json:"name"`
	Cause   string          `json:"cause,omitempty"`
	Bytes   int64           `json:"bytes,omitempty"`
	Failure string          `json:"failure,omitempty"`
	Where   json.RawMessage `json:"where,omitempty"`
	CDC     bool            `json:"cdc,omitempty"`
	// Sealed stands in for Where.
	Sealed secret.Sealed `json:"sealed,omitempty"`
}

func encodeEntry(keys secret.Keys, e job.Entry) (_ string, err error) {
	body := entryBody{Job: e.Job, Kind: e.Kind, Name: e.Name, Cause: e.Cause, Bytes: e.Bytes, Failure: e.Failure, CDC: e.CDC}
	if keys.Sealer() == "" {
		body.Where = e.Where
	} else if body.Sealed, err = keys.Seal(e.Where, "ledger entry "+e.ID); err != nil {
		return "", err
	}
	text, err := json.Marshal(body)
	return string(text), err
}

// decodeEntry fills in the rest of an entry that has its id.
func decodeEntry(keys secret.Keys, text []byte, e *job.Entry) error {
	var body entryBody
	err := json.Unmarshal(text, &body)
	e.Job, e.Kind, e.Name, e.Cause, e.Bytes = body.Job, body.Kind, body.Name, body.Cause, body.Bytes
	e.Failure, e.Where, e.CDC = body.Failure, body.Where, body.CDC
	if err == nil && body.Sealed != "" {
		e.Where, err = keys.Open(body.Sealed, "ledger entry "+e.ID)
	}
	return err
}
