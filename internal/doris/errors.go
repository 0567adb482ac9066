package doris

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/wire"
)

// The kinds of failure that callers act on. Test for them with errors.Is.
var (
	// ErrUnreachable means that no answer came. The call may still have taken effect.
	ErrUnreachable = errors.New("unreachable")
	// ErrTemporary is a refusal that says nothing against the request itself: the cluster
	// is busy, short of backends or set up wrongly. The same request can succeed later.
	ErrTemporary = errors.New("temporary")

	ErrNoDatabase      = errors.New("no such database")
	ErrNoTable         = errors.New("no such table")
	ErrNoChange        = errors.New("nothing to change")
	ErrNoTransaction   = errors.New("no such transaction")
	ErrNoSnapshot      = errors.New("the snapshot is gone")
	ErrNoBinlog        = errors.New("the replica lacks the binlog")
	ErrLabelTaken      = errors.New("the label has been used")
	ErrSlotTaken       = errors.New("another backup or restore is running")
	ErrTempPartitions  = errors.New("the table has temporary partitions")
	ErrCooledData      = errors.New("the table has data in remote storage")
	ErrAsyncView       = errors.New("an asynchronous materialized view")
	ErrIndexIsBuilding = errors.New("the index is being built")
	ErrTooFewBackends  = errors.New("more replicas than backends")
	ErrDenied          = errors.New("the account lacks a privilege")
	ErrWrongLogin      = errors.New("the user or the password is wrong")
	ErrAborted         = errors.New("the load was aborted")
	ErrNoTwoPhase      = errors.New("the table takes no two-phase loads")
	ErrTooManyTxns     = errors.New("too many transactions are open")
	ErrTooManyVersions = errors.New("a tablet has too many versions")
	// ErrReplicaDown refuses a property that every replica has to take. It lasts as long as a BE is
	// away, which a job waits for and a failover must not, so it is no ErrTemporary.
	ErrReplicaDown = errors.New("a replica did not take the setting")
	// ErrRejected means that repeating a load cannot help, until its rows or its table are changed.
	ErrRejected = errors.New("the load was rejected")

	errCommitted = errors.New("already committed")
	errOvertaken = errors.New("the table was dropped or altered under a load")
	errNotMaster = errors.New("not the master")
	errNotSent   = errors.New("not sent")
	errNoThread  = errors.New("no such connection")
)

// phrases tells the kinds from Doris's texts, most of which share one error code.
var phrases = []struct {
	kind  error
	texts []string // in lower case
}{
	{ErrNoDatabase, []string{"unknown database", "can't find db named"}},
	{ErrNoTable, []string{"unknown table '", "table not found", "can't find table id", "] does not exist in database"}},
	{ErrNoChange, []string{"nothing is changed"}},
	{ErrNoTransaction, []string{"transaction with id", "transaction not found", "] not found"}},
	{ErrNoBinlog, []string{"error: 404", "get binlog info failed"}},
	{ErrLabelTaken, []string{"has already been used"}},
	{ErrSlotTaken, []string{"can only run one backup or restore job", "another backup or restore job is being submitted"}},
	{ErrTempPartitions, []string{"with temp partitions"}},
	{ErrCooledData, []string{"cooldowned remote data"}},
	{ErrAsyncView, []string{"not support async materialized view"}},
	{ErrIndexIsBuilding, []string{"has been built specified index"}},
	{ErrTooFewBackends, []string{"failed to find enough backend", "number of available backends"}},
	{ErrReplicaDown, []string{"]. tablet meta"}},
	{ErrNoTwoPhase, []string{"2pc is unsupported"}},
	{ErrTooManyTxns, []string{"current running txns on db", "current committed txns on table"}},
	{ErrTooManyVersions, []string{"[e-235]", "failed to init rowset builder. version count"}},
	{ErrDenied, []string{"access denied", "command denied"}},
	{ErrWrongLogin, []string{"(using password:"}},
	{errNoThread, []string{"unknown thread id"}},
	{ErrTemporary, []string{
		"access denied", "command denied", "unknown database", "is not ready", "forward to master",
		"is not normal", "in restore process", "in the committed state", "has been built specified index",
		"failed to find enough backend", "number of available backends", "failed to create partition",
		"exceeds quota", "lock timeout", "meta has been changed", "reach limit of connections",
	}},
}

// Error is a failed call, with the hop that failed.
type Error struct {
	Hop     string // such as "source FE 10.0.0.1:9020"
	Op      string
	Code    wire.Code // of a Thrift reply
	Message string
	kinds   []error
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %s: %s", e.Hop, e.Op, e.Message) }

// Unwrap returns the kinds of the failure.
func (e *Error) Unwrap() []error { return e.kinds }

// Category is ccr-syncer's word for where the failure comes from.
func (e *Error) Category() string {
	switch {
	case errors.Is(e, ErrUnreachable):
		return "rpc"
	case strings.Contains(e.Hop, " BE "):
		return "be"
	}
	return "fe"
}

func (e *Error) also(kinds ...error) *Error {
	e.kinds = append(e.kinds, kinds...)
	return e
}

// Passing reports whether err may go away with no change to the request.
func Passing(err error) bool {
	return errors.Is(err, ErrUnreachable) || errors.Is(err, ErrTemporary)
}

var (
	boilerplate = regexp.MustCompile(`errCode = \d+, detailMessage = |, command: org\.apache\.doris\S+`)
	loginInURL  = regexp.MustCompile(`://[^/\s]*@`)
	tokenInURL  = regexp.MustCompile(`(?i)(token[=:] ?)[^&\s,\]]+`)
)

// tidy makes a message of Doris's fit to show. A failed download quotes its URL, and
// with it the cluster's token. A failed redirect does so with our password.
func tidy(message string) string {
	const limit = 1000
	message = tokenInURL.ReplaceAllString(boilerplate.ReplaceAllString(message, ""), "${1}***")
	message = loginInURL.ReplaceAllString(message, "://***@")
	if message = strings.Join(strings.Fields(message), " "); len(message) > limit {
		message = strings.ToValidUTF8(message[:limit], "") + "..."
	}
	return message
}

func refusal(hop, op, message string) *Error {
	e := &Error{Hop: hop, Op: op, Message: tidy(message)}
	lower := strings.ToLower(message)
	for _, p := range phrases {
		if containsAny(lower, p.texts) {
			e.kinds = append(e.kinds, p.kind)
		}
	}
	return e
}

func containsAny(message string, texts []string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(message, text) })
}

func statusError(hop, op string, status wire.Status) error {
	if status.Code == wire.OK {
		return nil
	}
	e := refusal(hop, op, status.Text())
	e.Code = status.Code
	if e.Message == "" {
		e.Message = fmt.Sprintf("status %d", status.Code)
	}
	switch status.Code {
	case wire.NotMaster:
		e.kinds = append(e.kinds, errNotMaster, ErrTemporary)
	case wire.SnapshotNotExist, wire.SnapshotExpired:
		e.kinds = append(e.kinds, ErrNoSnapshot)
	}
	return e
}

func transportError(hop, op string, err error, notSent bool) error {
	e := &Error{Hop: hop, Op: op, Message: tidy(err.Error()), kinds: []error{ErrUnreachable, err}}
	if notSent {
		e.kinds = append(e.kinds, errNotSent)
	}
	return e
}

func codeOf(err error) wire.Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return wire.OK
}
