package trial

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Job is a job of a replicator that takes ccr-syncer's routes.
type Job struct {
	Daemon string // HOST:PORT
	Name   string
	Table  string // empty for a database job
}

// Create makes it a job that replicates the pair's database, or its one table.
func (j Job) Create(ctx context.Context, p *Pair) error {
	endpoint := func(s Side) map[string]string {
		return map[string]string{
			"host": s.Host, "port": strconv.Itoa(s.QueryPort), "thrift_port": strconv.Itoa(s.RPCPort),
			"user": "root", "password": "", "database": p.Database, "table": j.Table,
		}
	}
	_, err := j.post(ctx, "/create_ccr", map[string]any{"name": j.Name, "src": endpoint(p.Source), "dest": endpoint(p.Target)})
	return err
}

// Command calls a route that takes only the job's name, such as /pause.
func (j Job) Command(ctx context.Context, route string) error {
	_, err := j.post(ctx, route, map[string]any{"name": j.Name})
	return err
}

// Recopy has dorisync copy a table again.
func (j Job) Recopy(ctx context.Context, table string) error {
	body, err := json.Marshal(map[string]string{"table": table})
	if err != nil {
		return err
	}
	return send(ctx, http.MethodPost, j.StatusURL()+"/recopy", body, new(Status))
}

// Lag returns how many binlog records the job has yet to apply.
func (j Job) Lag(ctx context.Context) (int, error) {
	reply, err := j.post(ctx, "/get_lag", map[string]any{"name": j.Name})
	return reply.Lag, err
}

// Status is part of what dorisync tells about a job.
type Status struct {
	Health     string
	LagSeconds *float64 `json:"lag_seconds"`
	Error      struct{ Message string }
	Copies     struct{ Full, Table, Partition int }
}

// StatusURL is where dorisync, but not ccr-syncer, describes the job.
func (j Job) StatusURL() string {
	return "http://" + j.Daemon + "/api/v1/jobs/" + url.PathEscape(j.Name)
}

// Status reads StatusURL.
func (j Job) Status(ctx context.Context) (s Status, err error) {
	err = send(ctx, http.MethodGet, j.StatusURL(), nil, &s)
	return s, err
}

type reply struct {
	Success bool
	Message string `json:"error_msg"`
	Lag     int
}

func (j Job) post(ctx context.Context, route string, request map[string]any) (r reply, err error) {
	body, err := json.Marshal(request)
	if err == nil {
		err = send(ctx, http.MethodPost, "http://"+j.Daemon+route, body, &r)
	}
	if err == nil && !r.Success {
		err = fmt.Errorf("%s refused: %s", route, r.Message)
	}
	return r, err
}

// client uses no proxy and keeps no connection, so there is nothing to close.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}

func send(ctx context.Context, method, url string, body []byte, result any) error {
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	res, err := client.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	data, err := io.ReadAll(res.Body)
	if err != nil {
		return err
	} else if res.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s: %s: %s", url, res.Status, bytes.TrimSpace(data))
	}
	return json.Unmarshal(data, result)
}
