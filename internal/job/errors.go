package job

// InvalidError is a fault in a spec or a request. It names fields as requests do.
type InvalidError struct {
	Side    string // "src" or "dest", if the fault is in an endpoint
	Problem string
}

func (e *InvalidError) Error() string {
	if e.Side != "" {
		return e.Side + " spec is invalid: " + e.Problem
	}
	return e.Problem
}

// RefusedError is a request that its servers are not ready for, as a check of them has found.
type RefusedError struct{ error }

// ConflictError is a request that another job, or the job's own state, stands in the way of.
type ConflictError struct{ error }

// Refused marks an error as a RefusedError, and keeps its text.
func Refused(err error) error { return RefusedError{err} }

// Conflict marks an error as a ConflictError, and keeps its text.
func Conflict(err error) error { return ConflictError{err} }

func (e RefusedError) Unwrap() error { return e.error }

func (e ConflictError) Unwrap() error { return e.error }
