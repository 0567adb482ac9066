package legacy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// The values of a job's state.
const (
	stateRunning = 0
	statePaused  = 1
)

// info is the column job_info.
type info struct {
	Src            endpoint `json:"src"`
	Dest           endpoint `json:"dest"`
	State          int      `json:"state"`
	ReplicationNum int      `json:"replication_num"`
	Extra          struct {
		ReuseLabels bool   `json:"reuse_binlog_label"`
		Skip        bool   `json:"skip_binlog"`
		SkipBy      string `json:"skip_by"`
		SkipSeq     int64  `json:"skip_commit_seq"`
		SkipTable   string `json:"skip_table"`
		SkipTableID int64  `json:"skip_table_id"`
	} `json:"extra"`
}

type frontend struct {
	Host       string `json:"host"`
	Port       string `json:"port"`
	ThriftPort string `json:"thrift_port"`
}

type endpoint struct {
	frontend
	Frontends   []frontend        `json:"frontends"`
	User        string            `json:"user"`
	Password    string            `json:"password"`
	Database    string            `json:"database"`
	DatabaseID  int64             `json:"db_id"`
	Table       string            `json:"table"`
	TableID     int64             `json:"table_id"`
	HostMapping map[string]string `json:"host_mapping"`
}

func parseInfo(text []byte) (i info, _ error) {
	if json.Unmarshal(text, &i) != nil { // its message could quote a password
		return i, errors.New("its job_info is not the JSON that ccr-syncer writes")
	}
	return i, nil
}

func (i info) spec(name string) job.Spec {
	return job.Spec{Name: name, Source: i.Src.parse(), Target: i.Dest.parse(), ReplicationNum: max(i.ReplicationNum, 0), ReuseLabels: i.Extra.ReuseLabels}
}

// skips reports whether the operator has asked for a skip of that kind.
func (i info) skips(by string) bool { return i.Extra.Skip && strings.EqualFold(i.Extra.SkipBy, by) }

// parse leaves a port that is no number at zero, for Validate to find.
func (f frontend) parse() doris.Frontend {
	query, _ := strconv.Atoi(f.Port)
	rpc, _ := strconv.Atoi(f.ThriftPort)
	return doris.Frontend{Host: f.Host, QueryPort: query, RPCPort: rpc}
}

func (e endpoint) parse() job.Endpoint {
	f := e.frontend.parse()
	return job.Endpoint{
		Host: f.Host, QueryPort: f.QueryPort, RPCPort: f.RPCPort,
		User: e.User, Password: e.Password, Database: e.Database, Table: e.Table, HostMapping: e.HostMapping,
	}
}

func (e endpoint) frontends() (parsed []doris.Frontend) {
	for _, f := range e.Frontends {
		parsed = append(parsed, f.parse())
	}
	return parsed
}

// fields is a JSON object.
type fields = map[string]any

// endpointFields is what an operator can have changed about an endpoint.
func endpointFields(e job.Endpoint, frontends []doris.Frontend) fields {
	written := fields{
		"host": e.Host, "port": fmt.Sprint(e.QueryPort), "thrift_port": fmt.Sprint(e.RPCPort),
		"user": e.User, "password": e.Password, "database": e.Database, "table": e.Table, "host_mapping": e.HostMapping,
	}
	var list []frontend
	for _, f := range frontends {
		list = append(list, frontend{f.Host, fmt.Sprint(f.QueryPort), fmt.Sprint(f.RPCPort)})
		written["frontends"] = list
	}
	return written
}

// overlay changes some fields of a JSON object, which may be nil. It keeps the others, which
// differ from version to version.
func overlay(text []byte, changes fields) ([]byte, error) {
	object := fields{}
	if text != nil {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber() // ids need all 64 bits
		if decoder.Decode(&object) != nil || object == nil {
			return nil, errors.New("its record is not the JSON that ccr-syncer writes")
		}
	}
	merge(object, changes)
	return json.Marshal(object)
}

func merge(object, changes fields) {
	for key, change := range changes {
		inner, isObject := object[key].(fields)
		if innerChanges, ok := change.(fields); ok && isObject {
			merge(inner, innerChanges)
		} else {
			object[key] = change
		}
	}
}

var (
	// pastedPassword finds a password as ccr-syncer writes it. overlay sorts its keys, so one that
	// has been mended is not found again.
	pastedPassword = regexp.MustCompile(`(?s)"password":"(.*?)","cluster":"`)
	bareEscapes    = strings.NewReplacer("u0026", "&", "u003c", "<", "u003e", ">", "u2028", "\u2028", "u2029", "\u2029")
)

// mendPasswords undoes what MySQL does to JSON that is pasted into SQL: \" has become a bare
// quote, and \u0026 the letters u0026. It reports whether it has had to read such letters.
func mendPasswords(info []byte) (mended []byte, guessed bool) {
	mended = pastedPassword.ReplaceAllFunc(info, func(match []byte) []byte {
		stored := string(pastedPassword.FindSubmatch(match)[1])
		password := bareEscapes.Replace(stored)
		guessed = guessed || password != stored
		quoted, _ := json.Marshal(password) // a string cannot fail
		return fmt.Appendf(nil, `"password":%s,"cluster":"`, quoted)
	})
	return mended, guessed
}
