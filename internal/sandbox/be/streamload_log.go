package be

import (
	"fmt"
	"io"
	"net/http"
	"sync"
)

// errorLogs holds why the last loads had rows filtered, by transaction.
type errorLogs struct {
	mu   sync.Mutex
	ring [64]struct{ file, text string }
	next int
}

func (e *errorLogs) add(txn int64, text string) (file string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	entry := &e.ring[e.next%len(e.ring)]
	entry.file, entry.text = fmt.Sprint("error_log_", txn), text
	e.next++
	return entry.file
}

func (e *errorLogs) serve(w http.ResponseWriter, r *http.Request) {
	e.mu.Lock()
	ring := e.ring
	e.mu.Unlock()
	for _, entry := range ring {
		if entry.file != "" && entry.file == r.URL.Query().Get("file") {
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			_, _ = io.WriteString(w, "Reason: "+entry.text+"\n")
			return
		}
	}
	http.NotFound(w, r)
}
