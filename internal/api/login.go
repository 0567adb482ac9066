package api

import (
	"cmp"
	"maps"

	"github.com/dorisync/dorisync/internal/job"
)

// login is what a definition says of one side, beyond its URL.
type login struct {
	User          *string           `json:"user,omitempty"`
	Password      *string           `json:"password,omitempty"`
	PasswordBytes []byte            `json:"password_base64,omitempty"`
	PasswordFrom  job.Reference     `json:"password_from,omitempty"`
	TLS           *job.TLS          `json:"tls,omitempty"`
	PlainHTTP     *bool             `json:"plain_http,omitempty"`
	HostMapping   map[string]string `json:"host_mapping,omitzero"`
}

func (l login) hasPassword() bool {
	return l.Password != nil || l.PasswordBytes != nil || l.PasswordFrom != ""
}

// agrees refuses a second password, of which one would be ignored.
func (l login) agrees(side string, url job.Location) error {
	if url.Password != "" && l.hasPassword() {
		return &job.InvalidError{Side: side, Problem: "a password is given both in the URL and beside it; give one"}
	}
	return nil
}

func (l login) applyTo(e *job.Endpoint, side string) error {
	set(&e.User, l.User)
	set(&e.PlainHTTP, l.PlainHTTP)
	if l.HostMapping != nil {
		e.HostMapping = maps.Clone(l.HostMapping)
		maps.DeleteFunc(e.HostMapping, func(_, to string) bool { return to == "" })
	}
	if l.Password != nil && l.PasswordBytes != nil {
		return &job.InvalidError{Side: side, Problem: "password and password_base64 are both set; give one"}
	} else if l.hasPassword() {
		e.Password, e.PasswordFrom = string(l.PasswordBytes), l.PasswordFrom
		set(&e.Password, l.Password)
	}
	if l.TLS != nil {
		if err := amendTLS(&e.TLS, *l.TLS); err != nil {
			return &job.InvalidError{Side: side, Problem: err.Error()}
		}
	}
	return nil
}

// amendTLS keeps what is not given, so that a new certificate cannot lose the CA.
func amendTLS(t *job.TLS, given job.TLS) (err error) {
	if given.Mode != "" {
		if given.Mode, err = job.ParseTLSMode(string(given.Mode)); given.Mode == job.TLSDisable {
			*t = job.TLS{}
		}
	}
	t.Mode, t.ServerName, t.CA = cmp.Or(given.Mode, t.Mode), cmp.Or(given.ServerName, t.ServerName), cmp.Or(given.CA, t.CA)
	t.Certificate, t.Key = cmp.Or(given.Certificate, t.Certificate), cmp.Or(given.Key, t.Key)
	return err
}
