package job

// Change is what it takes, or took, to make a job what a file declares.
type Change struct {
	Name   string `json:"name"`
	Action Action `json:"action"`
	// Settings are those that differ, in the order of their keys. Secrets are masked.
	Settings []SettingChange `json:"settings,omitempty"`
}

// Action is what becomes of a job.
type Action string

// The actions.
const (
	Created   Action = "create"
	Updated   Action = "update"
	Unchanged Action = "none"
	Deleted   Action = "delete"
)

// SettingChange is one key, with its values as text. An empty one is not set.
type SettingChange struct {
	Key string `json:"key"`
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
}

// Deletion is what has become of a job that was deleted.
type Deletion struct {
	Name string `json:"deleted"`
	// Warning is why something of it may be left, which the recycler then removes.
	Warning string `json:"warning,omitempty"`
}
