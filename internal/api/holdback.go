package api

import (
	"encoding/json"

	"github.com/dorisync/dorisync/internal/job"
)

// holdback are the keys that keep a target behind its source, in /create_ccr and in /api/v1.
type holdback struct {
	Delay  *scalar `json:"delay,omitempty"`
	StopAt *scalar `json:"stop_at,omitempty"`
}

// A scalar is text that may be written as a number, as a commit seq or a delay of 0 will be.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	var number json.Number
	if json.Unmarshal(data, &number) == nil {
		*s = scalar(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

func (h holdback) applyTo(spec *job.Spec) (err error) {
	if h.Delay != nil {
		if spec.Delay, err = durationOr("delay", string(*h.Delay), 0); err != nil {
			return err
		}
	}
	if h.StopAt == nil {
		return nil
	}
	spec.StopAt, err = job.ParseStopAt(string(*h.StopAt))
	return err
}

func holdbackOf(spec job.Spec) (h holdback) {
	if spec.Delay > 0 {
		h.Delay = new(scalar(spec.Delay.String()))
	}
	h.StopAt = unlessZero(scalar(spec.StopAt.String()))
	return h
}
