package scenario

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// request returns the body of the daemon's reply. A nil body makes it a GET. If a fault kills
// the daemon meanwhile, its successor is asked.
func (d *daemon) request(ctx context.Context, path string, body []byte) ([]byte, error) {
	for {
		p, _ := d.current()
		if p == nil {
			return nil, errors.New("the daemon is down")
		}
		reply, err := send(ctx, d.client, "http://"+p.addr+path, body)
		if bytes.Contains(reply, []byte(plantedPassword)) {
			fmt.Fprintf(&d.log, "---- %s answers %s\n", path, reply) // where stop finds it
		}
		if next, _ := d.current(); err == nil || next == p {
			return reply, err
		}
	}
}

func send(ctx context.Context, client *http.Client, url string, body []byte) ([]byte, error) {
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	return do(client, req)
}

func do(client *http.Client, req *http.Request) ([]byte, error) {
	res, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	reply, err := io.ReadAll(res.Body)
	if err == nil && res.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("HTTP status %d: %s", res.StatusCode, reply)
	}
	return reply, err
}

// call posts JSON and decodes the reply into result, unless that is nil or the reply is a refusal.
func (d *daemon) call(ctx context.Context, path string, body, result any) error {
	data, err := json.Marshal(body)
	if err == nil {
		data, err = d.request(ctx, path, data)
	}
	if err == nil {
		err = refusal(data)
	}
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(data, result)
}

var errRefused = errors.New("refused")

// refusal returns the error in a reply. ccr-syncer's routes send it with status 200.
func refusal(reply []byte) error {
	outcome := struct {
		Success bool
		Message string `json:"error_msg"`
	}{Success: true}
	if json.Unmarshal(reply, &outcome) == nil && !outcome.Success {
		return fmt.Errorf("%w: %s", errRefused, outcome.Message)
	}
	return nil
}
