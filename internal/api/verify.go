package api

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"

	"github.com/dorisync/dorisync/internal/job"
)

func (s *server) verifyRoutes(mux router) {
	for operation, repair := range map[string]bool{"verify": false, "repair": true} {
		path := "/api/v1/jobs/{name}/" + operation
		mux.HandleFunc("POST "+path, s.startVerify(repair))
		mux.HandleFunc("GET "+path, s.readVerify)
		mux.HandleFunc("DELETE "+path, s.cancelVerify)
	}
}

type verifyBody struct {
	Depth  *job.Depth `json:"depth"`
	Tables []string   `json:"tables"`
	Load   int        `json:"load"`
	Shown  int64      `json:"shown"`
}

func (s *server) startVerify(repair bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body verifyBody
		if err := decodeIfAny(r, &body); err != nil {
			answer(w, nil, err)
			return
		}
		name, request := r.PathValue("name"), job.VerifyRequest{Load: body.Load, Repair: repair, Shown: body.Shown}
		setWord(&request.Depth, body.Depth)
		setList(&request.Tables, body.Tables)
		v, err := s.node.Verify(r.Context(), name, request)
		if err != nil {
			answer(w, nil, naming(name, err))
			return
		}
		w.Header().Set("Location", "/api/v1/jobs/"+url.PathEscape(name)+"/verify?number="+strconv.FormatInt(v.Number, 10))
		writeJSON(w, http.StatusAccepted, v)
	}
}

func (s *server) readVerify(w http.ResponseWriter, r *http.Request) {
	number, err := strconv.ParseInt(cmp.Or(r.URL.Query().Get("number"), "0"), 10, 64)
	if err != nil {
		answer(w, nil, invalid("number is invalid; give that of a verify, or leave it out for the latest"))
		return
	}
	v, err := s.node.Verification(r.Context(), r.PathValue("name"), number)
	answer(w, v, naming(r.PathValue("name"), err))
}

func (s *server) cancelVerify(w http.ResponseWriter, r *http.Request) {
	if err := s.node.CancelVerify(r.Context(), r.PathValue("name")); err != nil {
		answer(w, nil, naming(r.PathValue("name"), err))
		return
	}
	s.readVerify(w, r)
}

// verifyOptions are the settings of a job.VerifyPolicy, in the manner of options.
type verifyOptions struct {
	VerifyEvery    *string    `json:"verify_every,omitempty"`
	VerifyDepth    *job.Depth `json:"verify_depth,omitempty"`
	VerifyLoad     *int       `json:"verify_load,omitempty"`
	AuditKeys      *bool      `json:"audit_keys,omitempty"`
	AuditKeysEvery *string    `json:"audit_keys_every,omitempty"`
	AutoRepair     *bool      `json:"auto_repair,omitempty"`
}

func (o verifyOptions) applyTo(p *job.VerifyPolicy) error {
	setWord(&p.Depth, o.VerifyDepth)
	set(&p.Load, o.VerifyLoad)
	set(&p.Repair, o.AutoRepair)
	if o.AuditKeys != nil {
		p.NoAudit = !*o.AuditKeys
	}
	if o.VerifyEvery != nil && (*o.VerifyEvery == "0" || *o.VerifyEvery == "0s") {
		p.Every, o.VerifyEvery = 0, nil
	}
	return cmp.Or(setDuration(&p.Every, "verify_every", o.VerifyEvery), setDuration(&p.AuditEvery, "audit_keys_every", o.AuditKeysEvery))
}

func verifyOptionsOf(s job.Spec) verifyOptions {
	p := s.Verify.WithDefaults()
	o := verifyOptions{VerifyEvery: new(p.Every.String()), VerifyDepth: &p.Depth, VerifyLoad: &p.Load, AutoRepair: &p.Repair}
	if s.CDC == nil {
		o.AuditKeys, o.AuditKeysEvery = new(!p.NoAudit), new(p.AuditEvery.String())
	}
	return o
}
