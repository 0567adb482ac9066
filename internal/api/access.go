package api

import "github.com/dorisync/dorisync/internal/job"

// access is how the endpoint of a request logs in, beyond user and password.
type access struct {
	// PasswordBytes is for a password that is not UTF-8.
	PasswordBytes []byte        `json:"password_base64,omitempty"`
	PasswordFrom  job.Reference `json:"password_from,omitempty"`
	TLS           job.TLS       `json:"tls,omitzero"`
	PlainHTTP     bool          `json:"plain_http,omitempty"`
}

// applyTo completes an endpoint, which is the given side of its job.
func (a access) applyTo(e *job.Endpoint, side string) error {
	if len(a.PasswordBytes) > 0 {
		if e.Password != "" {
			return &job.InvalidError{Side: side, Problem: "password and password_base64 are both set; give one"}
		}
		e.Password = string(a.PasswordBytes)
	}
	e.PasswordFrom, e.TLS, e.PlainHTTP = a.PasswordFrom, a.TLS, a.PlainHTTP
	if mode, err := job.ParseTLSMode(string(a.TLS.Mode)); err == nil { // Validate reports any other
		e.TLS.Mode = mode
	}
	return nil
}
