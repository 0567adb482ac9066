package job

// Stranded is a job of ccr-syncer's that a takeover has had to leave, and that nobody runs.
type Stranded struct {
	Name  string `json:"name"`
	Cause string `json:"cause"`
	// NameTaken says that the name answers for another job.
	NameTaken bool `json:"name_taken,omitempty"`
}

// Problem says what has happened to the job, and why.
func (s Stranded) Problem() string {
	return "ccr-syncer's job " + s.Name + " was not taken over, and does not run: " + s.Cause
}
