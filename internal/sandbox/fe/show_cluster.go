package fe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/fe/query"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
	"github.com/dorisync/dorisync/internal/sandbox/loopback"
)

func (s *stmt) listFrontends() *result {
	r := newResult(`Name Host EditLogPort HttpPort QueryPort RpcPort ArrowFlightSqlPort Role IsMaster ClusterId Join Alive
		ReplayedJournalId LastStartTime LastHeartbeat IsHelper ErrMsg Version CurrentConnected LiveSince`)
	for _, f := range s.frontends {
		seen, problem := time.Now(), ""
		if !f.running() {
			seen, problem = time.Time{}, "java.net.ConnectException: Connection refused"
		}
		r.add(fmt.Sprint("fe_", f.index+1), loopback.Host, -1, f.ports.HTTP, f.ports.Query, f.ports.RPC, -1, "FOLLOWER", f.isMaster(),
			s.Cluster.id, true, f.running(), s.lastSeq, f.started, seen, true, problem, s.version(), yesNo(f == s.frontend), nil)
	}
	return r
}

func (c *Cluster) listBackends() *result {
	r := newResult(`BackendId Host HeartbeatPort BePort HttpPort BrpcPort ArrowFlightSqlPort LastStartTime LastHeartbeat Alive
		SystemDecommissioned TabletNum DataUsedCapacity TrashUsedCapacity AvailCapacity TotalCapacity UsedPct MaxDiskUsedPct
		RemoteUsedCapacity Tag ErrMsg Version`)
	tablets := map[int64]int{}
	for _, at := range c.tablets {
		for _, replica := range at.Replicas {
			tablets[replica.Backend]++
		}
	}
	for _, b := range c.backends {
		var used, available, total int64
		for _, disk := range b.disks {
			used, available, total = used+disk.DataUsed, available+disk.Available, total+disk.Total
		}
		r.add(b.id, b.heartbeat.Host, b.heartbeat.Port, b.info.BePort, b.info.HTTPPort, b.info.BrpcPort, -1, time.UnixMilli(b.info.StartTime),
			b.lastSeen, b.alive, false, tablets[b.id], size(used), size(0), size(available), size(total), usedShare(available, total),
			usedShare(available, total), size(0), tagText(b.tag), b.failure, b.info.Version)
	}
	return r
}

func usedShare(available, total int64) string {
	return fmt.Sprintf("%.2f %%", 100*float64(total-available)/float64(max(total, 1)))
}

// showProcesses lists the connections to this frontend: all of them for an administrator, or else the account's.
func (s *stmt) showProcesses() (*result, error) {
	r := newResult("CurrentConnected Id User Host LoginTime Catalog Db Command Time State QueryId TraceId Info FE CloudCluster")
	for _, id := range slices.Sorted(maps.Keys(s.sessions)) {
		other, command := s.sessions[id], "Query"
		if other.frontend != s.frontend || other.account.Name != s.account.Name && !s.account.may(privAdmin, "", "") {
			continue
		}
		if other.running == "" {
			command = "Sleep"
		}
		r.add(yesNo(other == s.session), id, other.account.Name, other.socket.RemoteAddr(), other.opened, "internal", other.current,
			command, int(time.Since(other.since).Seconds()), "OK", "", "", other.running, loopback.Host, "NULL")
	}
	return r, nil
}

func (s *stmt) showVariables() (*result, error) {
	r, values := newResult("Variable_name Value Default_Value Changed"), s.variables
	if s.All {
		values = s.globals
	}
	for _, name := range slices.Sorted(maps.Keys(defaultVariables)) {
		changed := 0
		if values[name] != defaultVariables[name] {
			changed = 1
		}
		r.add(name, values[name], defaultVariables[name], changed)
	}
	return r, nil
}

func (s *stmt) showTransactions() (*result, error) {
	db, err := s.database(s.DB)
	if err != nil {
		return nil, err
	}
	txns, err := db.txns.find(s.Query.Selects[0].Where)
	s.Query.Selects[0].Where = nil // it does not name columns, so it is not for narrow
	return listTransactions(txns), err
}

func listTransactions(txns []*txn) *result {
	r := newResult(`TransactionId Label Coordinator TransactionStatus LoadJobSourceType PrepareTime PreCommitTime CommitTime
		PublishTime FinishTime Reason ErrorReplicasCount ListenerId TimeoutMs ErrMsg`)
	for _, tx := range slices.SortedFunc(slices.Values(txns), func(a, b *txn) int { return cmp.Compare(b.id, a.id) }) {
		coordinator, source := "BE: "+tx.client, "BACKEND_STREAMING"
		if tx.client == "" {
			coordinator, source = "FE: "+loopback.Host, "INSERT_STREAMING"
		}
		r.add(tx.id, tx.label, coordinator, tx.state, source, tx.begun, tx.precommittedAt, tx.committedAt, tx.committedAt, tx.ended,
			tx.reason, len(tx.missed), -1, tx.timeout*1000, tx.problem)
	}
	return r
}

// find returns the transactions that the WHERE clause of SHOW TRANSACTION asks for.
func (l *txnLog) find(where *syntax.Expr) (found []*txn, err error) {
	var test, operand string
	if where != nil && where.Kind == syntax.Operator && len(where.Args) == 2 && where.Args[1].IsLiteral() {
		test, operand = strings.ToLower(strings.Join(where.Args[0].Path, "."))+" "+where.Text, where.Args[1].Text
	}
	switch test {
	case "id =":
		if tx := l.byID[parseID(operand)]; tx != nil {
			return []*txn{tx}, nil
		}
		return nil, refuse("transaction with id %s does not exist", operand)
	case "label =":
		if l.byLabel[operand] == nil {
			return nil, refuse("transaction with label %s does not exist", operand)
		}
		return l.byLabel[operand], nil
	case "label LIKE":
		pattern := query.Like(operand)
		for label, txns := range l.byLabel {
			if pattern.MatchString(label) {
				found = append(found, txns...)
			}
		}
		return found, nil
	default:
		// Doris offers status too, and then refuses it.
		return nil, refuse("Where clause should looks like one of them: id = 123 or label =/like 'label' or " +
			"status = 'prepare/precommitted/committed/visible/aborted'")
	}
}
