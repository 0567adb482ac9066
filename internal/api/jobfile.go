package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/dorisync/dorisync/internal/document"
	"github.com/dorisync/dorisync/internal/job"
)

// A Declaration is one job of a file.
type Declaration struct {
	Name string
	// Kind is that of its source, if its URL can be read.
	Kind job.Kind
	// Body is the request that declares the job.
	Body json.RawMessage
	// HoldsPassword says that the file has the password itself, and no reference to it.
	HoldsPassword bool
}

// ReadJobFile reads YAML or JSON, in which each document is a job, a list of jobs, or has
// such a list under "jobs". A job has the keys of a request to create one.
func ReadJobFile(r io.Reader) (jobs []Declaration, _ error) {
	const maxFile = 16 << 20
	limited := &io.LimitedReader{R: r, N: maxFile + 1}
	text, err := document.Read(limited)
	if limited.N == 0 {
		return nil, fmt.Errorf("it is larger than the limit of %d bytes", maxFile)
	} else if err != nil {
		return nil, err
	}
	documents, err := document.ParseFile(text)
	if err != nil {
		return nil, err
	}
	size := 0
	for _, value := range documents {
		definitions, err := definitionsIn(value)
		if err != nil {
			return nil, err
		}
		for _, d := range definitions {
			if d.Name == "" {
				return nil, fmt.Errorf("job number %d has no name", len(jobs)+1)
			}
			body, _ := json.Marshal(d) // it holds only plain values
			if size += len(body); size > maxFile {
				return nil, fmt.Errorf("with its aliases spelt out, it is larger than the limit of %d bytes", maxFile)
			}
			from, _ := job.ParseURL(d.From) // the daemon says what is wrong with it
			jobs = append(jobs, Declaration{d.Name, from.Kind, body, holdsPassword(d.From, d.Source) || holdsPassword(d.To, d.Target)})
		}
	}
	if len(jobs) == 0 {
		return nil, errors.New(`it declares no job; list them under "jobs", each with a name, from and to`)
	}
	return jobs, nil
}

func definitionsIn(value *document.Value) (_ []definition, err error) {
	var file struct {
		Jobs []definition `json:"jobs"`
	}
	switch {
	case document.IsList(value):
		err = document.Fit(value, &file.Jobs)
	case document.Has(value, "name") || document.Has(value, "from"):
		file.Jobs = make([]definition, 1)
		err = document.Fit(value, &file.Jobs[0])
	default:
		err = document.Fit(value, &file)
	}
	return file.Jobs, err
}

func holdsPassword(url string, l login) bool {
	at, _ := job.ParseURL(url) // the daemon says what is wrong with it
	return at.Password != "" || len(l.PasswordBytes) > 0 || l.Password != nil && *l.Password != ""
}
