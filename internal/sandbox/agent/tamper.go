package agent

import (
	"context"

	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// Tampering changes stored rows behind the FE's back, with no new version, as a defect would.
type Tampering struct {
	Scope
	// Column and Value pick the rows.
	Column string `json:"column"`
	Value  string `json:"value"`
	// Set gives columns new values.
	Set map[string]value.Value `json:"set,omitempty"`
	// Copies is how often each row is stored afterwards, if not once.
	Copies *int `json:"copies,omitempty"`
}

// Tamper returns how many rows it has picked.
func (c Client) Tamper(ctx context.Context, t Tampering) (int, error) {
	rows, err := post[int](ctx, c, "tamper", t)
	return *rows, err
}
