package trial

import (
	"context"
	"net/http"
	"time"
)

// Switchover is part of what dorisync tells about one.
type Switchover struct {
	Step, Error string
	Promoted    time.Time
	Reverse     string `json:"reverse_job"`
}

// Switchover posts JSON to the job's switchover or to a route below it, or with no JSON reads it.
func (j Job) Switchover(ctx context.Context, route, body string) (s Switchover, err error) {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	err = send(ctx, method, j.StatusURL()+"/switchover"+route, []byte(body), &s)
	return s, err
}
