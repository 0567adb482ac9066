package api

import (
	"net/http"
	"reflect"

	"github.com/dorisync/dorisync/internal/dashboard"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/recycler"
)

// An operation describes a route of /api/v1. Its request and reply are values of the route's types.
type operation struct {
	route, id, summary string
	query              []parameter
	request, reply     any
	bodyOptional       bool
	statuses           []int
}

type parameter struct {
	name      string
	otherwise any
	means     string
}

// schemaNames are for the types whose names say too little outside their packages.
var schemaNames = map[reflect.Type]string{
	reflect.TypeFor[failure]():          "Error",
	reflect.TypeFor[dashboard.Detail](): "JobOverview",
	reflect.TypeFor[dashboard.Line]():   "OverviewLine",
	reflect.TypeFor[dashboard.Sample](): "LagSample",
	reflect.TypeFor[job.List]():         "JobList",
	reflect.TypeFor[recycler.Haste]():   "RecyclerRequest",
	reflect.TypeFor[recycler.Report]():  "RecyclerReport",
}

// blankable are the words of a reply that can be empty: here, for a job that was not taken over.
var blankable = map[reflect.Type][]string{reflect.TypeFor[dashboard.Line](): {"state", "health"}}

func route(route, id, summary string, reply any, query ...parameter) operation {
	return operation{route: route, id: id, summary: summary, reply: reply, query: query, statuses: []int{http.StatusOK}}
}

func (op operation) taking(request any) operation {
	op.request = request
	return op
}

func (op operation) takingIfAny(request any) operation {
	op.request, op.bodyOptional = request, true
	return op
}

func (op operation) answering(statuses ...int) operation {
	op.statuses = statuses
	return op
}

func operations() []operation {
	var status job.Status
	fix := parameter{"fix", false, "First turn on the binlogs of a Doris source."}
	all := []operation{
		route("GET openapi.json", "getOpenAPI", "This document", object{}),
		route("GET nodes", "listNodes", "List the nodes, each with its jobs", nodeList{}),
		route("GET overview", "getOverview", "Judge every job, as the dashboard shows it", overview{}),
		route("GET overview/job", "getJobOverview", "Judge one job, with its status and its recent lag", dashboard.Detail{}, parameter{"name", "", "The job's name."}),

		route("GET jobs", "listJobs", "List the jobs", job.List{}, parameter{"lag", false, "Ask each source for the lag."}),
		route("POST jobs", "createJob", "Check both sides, and start a job", status).taking(definition{}).answering(http.StatusCreated),
		route("GET jobs/{name}", "getJob", "Tell how a job is doing", status),
		route("PUT jobs/{name}", "declareJob", "Create a job, or make it what the body says; keys that are left out get their defaults",
			job.Change{}, parameter{"dry_run", false, "Only tell what would change."}).taking(definition{}).answering(http.StatusOK, http.StatusCreated),
		route("PATCH jobs/{name}", "updateJob", "Change a job; keys that are left out keep their values", status).taking(definition{}),
		route("DELETE jobs/{name}", "deleteJob", "Remove a job, and keep its tables", job.Deletion{}),
		route("GET jobs/{name}/settings", "getSettings", "Show a job's keys, without its secrets", definition{}),
		route("POST jobs/{name}/pause", "pauseJob", "Stop a job until it is resumed", status),
		route("POST jobs/{name}/resume", "resumeJob", "Let a job go on, and try its failed copies again", status),
		route("POST jobs/{name}/recopy", "recopy", "Copy one table again, or all", status).taking(recopyRequest{}),
		route("POST jobs/{name}/skip", "skip", "Pass over one record of a Doris source", status).taking(skipRequest{}),
		route("POST jobs/{name}/desync", "desyncJob", "End a job's writes, and hand its tables over for use", status),
		route("POST jobs/{name}/sync", "syncJob", "Undo a desync", status),
		route("GET jobs/{name}/pending", "listPending", "List the records that a job from Doris has yet to apply", job.Pending{},
			parameter{"loads", true, "List loads too."}, parameter{"after", 0, "Begin after this commit seq."}, parameter{"limit", 100, "List at most so many."}),

		route("POST check", "checkNewJob", "List what is wrong with the servers of a job that is yet to be created", job.Checkup{}, fix).taking(definition{}),
		route("POST jobs/{name}/check", "checkJob", "List what is wrong with a job's servers", job.Checkup{}, fix),
		route("POST jobs/{name}/switchover/reopen", "reopen", "Let the old source take writes again now", job.Cutover{}),

		route("GET recycler", "listLedger", "List what the recycler holds", job.Held{}),
		route("POST recycler/run", "runRecycler", "Make one pass now", recycler.Report{}).takingIfAny(recycler.Haste{}),
		route("POST recycler/restore", "restoreEntry", "Bring an entry back", job.Entry{}).taking(restoreRequest{}),
	}
	for word, id := range map[string]string{"verify": "Verify", "repair": "Repair"} {
		path, progress := " jobs/{name}/"+word, job.Verification{}
		all = append(all,
			route("POST"+path, "start"+id, "Start a "+word, progress).takingIfAny(verifyBody{}).answering(http.StatusAccepted),
			route("GET"+path, "get"+id, "Show the progress or the result of a "+word, progress, parameter{"number", 0, "Which one; 0 is the latest."}),
			route("DELETE"+path, "cancel"+id, "Cancel the "+word+" that is under way", progress))
	}
	for word, id := range map[string]string{"switchover": "Switchover", "failover": "Failover", "failback": "Failback"} {
		path, progress := " jobs/{name}/"+word, job.Cutover{}
		all = append(all,
			route("POST"+path, "start"+id, "Start a "+word+", or with dry_run plan it", progress).taking(cutoverBody{}).answering(http.StatusOK, http.StatusAccepted),
			route("GET"+path, "get"+id, "Show the progress of a "+word, progress),
			route("DELETE"+path, "abort"+id, "Call off the "+word+" that is under way", progress))
	}
	return all
}
