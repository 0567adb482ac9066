package be

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
)

// streamLoad takes headers as "name:value", joined by " | ".
func (c *cluster) streamLoad(headers, body string) loadReply {
	c.Helper()
	req, err := http.NewRequestWithContext(c.Context(), http.MethodPut, "http://"+c.backends[0].HTTPAddr()+"/api/d/t/_stream_load", strings.NewReader(body))
	c.must(err)
	req.SetBasicAuth("root", "")
	req.Close = true
	for header := range strings.SplitSeq(headers, " | ") {
		name, text, _ := strings.Cut(header, ":")
		req.Header.Set(name, text)
	}
	res, err := new(http.Transport).RoundTrip(req)
	c.must(err)
	defer res.Body.Close()
	var reply loadReply
	c.must(json.NewDecoder(res.Body).Decode(&reply))
	return reply
}

func TestStreamLoad(t *testing.T) {
	for _, test := range []struct{ headers, body, want string }{
		{"label:plain", "2\tb\n3\t\\N\n\n", "1=old 2=b 3=NULL"},
		{`column_separator:\x01 | line_delimiter:;; | format:csv_with_names`, "k\x01v;;2\x01b", "1=old 2=b"},
		{`column_separator:, | enclose:"`, "2,\"a,\"\"\nb\"\n3,\"\\N\"", "1=old 2=a,\"\"\nb 3=NULL"},
		{`enclose:" | escape:\`, "\ufeff2\t\"\"\"\\\"\t\\n\"\r\n3\t\"\\\\N\"", "1=old 2=\"\"\tn 3=\\N"},
		{"label:cut", "2\tfar too long", "1=old 2=far too "},
		{"columns:raw, k = raw * 2 | where:k > 2", "1\n2", "1=old 4=dflt"},
		{"columns:k, v, k = k / 2 + 0.5, v = concat(k, v)", "3\tx", "1=old 2=2x"},
		{"max_filter_ratio:0.8 | strict_mode:true", "x\ta\n2\tfar too long\n100\ta\n3\n4\td", "1=old 4=d"},
		{"merge_type:DELETE", "1\tany", ""},
		{"merge_type:MERGE | columns:k,v,op | delete:op = 'd'", "1\ta\td\n2\tb\ti", "2=b"},
		{"hidden_columns:" + agent.DeleteSignColumn, "1\ta\t1", ""},
		{"partial_columns:true | columns:k", "1\n2", "1=old 2=dflt"},
		{"format:json | read_json_by_line:true", `{"k":2}` + "\n" + `{"v":null,"k":"3"}`, "1=old 2=dflt 3=NULL"},
		{`format:json | strip_outer_array:true | json_root:$.rows | jsonpaths:["$.id","$.a[1]"]`, `{"rows":[{"id":2,"a":[0,{"x": 1}]}]}`, `1=old 2={"x":1}`},
	} {
		t.Run(test.headers, func(t *testing.T) {
			c := newCluster(t, 2)
			c.load(2, "1=old")
			reply := c.streamLoad(test.headers, test.body)
			if reply.Status != "Success" || !c.publish(1, reply.TxnID, 3) {
				t.Fatalf("%+v", reply)
			}
			c.expectRows(1, test.want)
		})
	}
}

func TestStreamLoadEndsItsTransaction(t *testing.T) {
	c := newCluster(t, 1)
	for _, test := range []struct{ headers, body, message, ended string }{
		{"two_phase_commit:true", "1\ta", "OK", "loadTxnPreCommit"},
		{"label:l", "1\ta\n100\tb", "no partition for this tuple", "loadTxnRollback"},
		{"columns:v", "a", "Column has no default value, column=k", "loadTxnRollback"},
		{"columns:k, v = nope(k)", "1", "no function nope", "loadTxnRollback"},
		{"format:json", "[{}]", "strip_outer_array", "loadTxnRollback"},
		{"format:json", "{", "Parse json data", "loadTxnRollback"},
		{"format:orc", "", "unknown data format", ""},
		{"max_filter_ratio:NaN", "", "Invalid max_filter_ratio", ""},
		{"merge_type:MERGE", "", "DELETE ON", ""},
	} {
		reply := c.streamLoad(test.headers, test.body)
		c.mu.Lock()
		if ended := strings.Join(c.ended, " "); !strings.Contains(reply.Message+reply.FirstErrorMsg, test.message) || ended != test.ended {
			t.Errorf("%s: got %q and %q, want %q and %q", test.headers, reply.Message, ended, test.message, test.ended)
		}
		c.ended = nil
		c.mu.Unlock()
	}
	if pending := c.stats(0).PendingTxns; pending != 1 {
		t.Errorf("%d transactions are pending, want only the pre-committed one", pending)
	}
}

func TestCallOutlivesABrokenConnection(t *testing.T) {
	c := newCluster(t, 1)
	c.hangUp.Store(true)
	if reply := c.streamLoad("label:l", "1\ta"); reply.Status != "Success" || c.hangUp.Load() {
		t.Errorf("%+v", reply)
	}
}
