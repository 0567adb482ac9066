package job

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Masked is shown in the place of a secret.
const Masked = "***"

// A Reference says where a node finds a password: env:NAME, or file:/PATH.
type Reference string

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// Variable returns the name of the environment variable that r refers to, if it does.
func (r Reference) Variable() (string, bool) {
	name, ok := strings.CutPrefix(string(r), "env:")
	return name, ok && variableName.MatchString(name)
}

// File returns the path that r refers to, if it does. That is absolute, and holds no "..".
func (r Reference) File() (string, bool) {
	path, ok := strings.CutPrefix(string(r), "file:")
	return path, ok && filepath.IsAbs(path) && filepath.Clean(path) == path
}

// validateAccess checks how an endpoint logs in. Its errors quote nothing, since a password
// may have been put in the wrong field.
func (e Endpoint) validateAccess() error {
	_, variable := e.PasswordFrom.Variable()
	_, file := e.PasswordFrom.File()
	switch {
	case e.PasswordFrom == "":
	case e.Password != "":
		return errors.New("password and password_from are both set; give one")
	case !variable && !file:
		return errors.New(`password_from is invalid; write env:NAME, or file: and an absolute path with no ".."`)
	}
	_, err := e.TLS.Config(e.Host)
	return err
}

// Redacted returns the endpoint as it may be shown. A reference is no secret.
func (e Endpoint) Redacted() Endpoint {
	for _, secret := range []*string{&e.Password, &e.TLS.Key} {
		if *secret != "" {
			*secret = Masked
		}
	}
	return e
}

// Redacted returns the spec as it may be shown.
func (s Spec) Redacted() Spec {
	s.Source, s.Target = s.Source.Redacted(), s.Target.Redacted()
	return s
}

// endpointJSON has a place for a password that is not UTF-8, which a JSON string would spoil.
type endpointJSON struct {
	endpointFields
	PasswordBytes []byte `json:"password_base64,omitempty"`
}

type endpointFields Endpoint

// MarshalJSON keeps every byte of the password.
func (e Endpoint) MarshalJSON() ([]byte, error) {
	encoded := endpointJSON{endpointFields: endpointFields(e)}
	if !utf8.ValidString(e.Password) {
		encoded.Password, encoded.PasswordBytes = "", []byte(e.Password)
	}
	return json.Marshal(encoded)
}

// UnmarshalJSON undoes MarshalJSON.
func (e *Endpoint) UnmarshalJSON(text []byte) error {
	var decoded endpointJSON
	err := json.Unmarshal(text, &decoded)
	if *e = Endpoint(decoded.endpointFields); decoded.PasswordBytes != nil {
		e.Password = string(decoded.PasswordBytes)
	}
	return err
}
