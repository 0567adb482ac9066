package cli

import "slices"

const (
	jobUses   = creates | updates
	anyUse    = creates | updates | demos
	startUses = creates | demos
)

// allSettings are in the order of --help.
var allSettings = slices.Concat(commonSettings, cdcSettings, dorisSettings, verifySettings, loginSettings("source", anyUse), loginSettings("target", jobUses), dorisLoginSettings)

var commonSettings = []setting{
	{"from", "", asText, anyUse, "the source's `URL`, as SCHEME://USER@HOST:PORT/DATABASE"},
	{"to", "", asText, jobUses, "the target's `URL`, as doris://USER@HOST:PORT/DATABASE"},
	{"include", "", asList, anyUse, "take only the tables that match these `PATTERNS`, with *, ? and [a-z]"},
	{"exclude", "", asList, anyUse, "leave out the tables that match these `PATTERNS`"},
	{"add-table", "add_tables", asList, updates, "take these `TABLES` too"},
	{"remove-table", "remove_tables", asList, updates, "stop replicating these `TABLES`"},
	{"allow-table-exists", "", asSwitch, jobUses, "let a copy displace a table that the target has; that goes to the recycler"},
	{"replication-num", "", asNumber, jobUses, "give the target's tables `N` replicas"},
	{"replication-allocation", "", asText, jobUses, "place their replicas by `TAGS`, such as 'tag.location.default: 3'"},
	{"reconcile-interval", "", asText, jobUses, "`TIME` between two comparisons of the catalogs (5s; 1m for MySQL)"},
	{"stall-after", "", asText, jobUses, "`TIME` for which the job may fail before it is stalled (30s)"},
	{"max-rows-per-second", "", asNumber, jobUses, "send the target at most `N` rows a second, on average; 0 for no limit"},
}

var cdcSettings = []setting{
	{"start", "", asText, startUses, "`HOW` to begin: initial (copy, then stream), latest (only stream), position, or snapshot (only copy)"},
	{"position", "", asText, startUses, "stream from this `PLACE`: a GTID set, a binlog's file:offset, or an LSN"},
	{"rename", "tables.target", asTablePairs, anyUse, "give a table another name in Doris, as `TABLE=NAME`; repeatable"},
	{"key", "tables.key", asColumns, anyUse, "the `TABLE.COLUMN`s that tell a table's rows apart, if not its primary key"},
	{"exclude-column", "tables.exclude_columns", asColumns, anyUse, "leave these `TABLE.COLUMN`s out"},
	{"text-column", "tables.text_columns", asColumns, anyUse, "store these `TABLE.COLUMN`s as text"},
	{"property", "properties", asPairs, anyUse, "a property of each new table, as `KEY=VALUE`; repeatable"},
	{"table-property", "tables.properties", asTableProperties, anyUse, "a property of one, as `TABLE.KEY=VALUE`; repeatable"},
	{"on-unfit", "", asText, anyUse, "`POLICY` for a value that Doris cannot hold: stop (its table), null, clamp, or skip (its row)"},
	{"table-on-unfit", "tables.on_unfit", asTablePairs, anyUse, "the same for one table, as `TABLE=POLICY`; repeatable"},
	{"on-drop", "", asText, anyUse, "`POLICY` for a table or column that the source drops: keep, or drop"},
	{"slot", "", asText, startUses, "PostgreSQL: read this `SLOT` of yours, which is never dropped"},
	{"publication", "", asText, startUses, "PostgreSQL: read this `PUBLICATION` of yours, which is never changed"},
	{"shadow-tables", "", asList, anyUse, "MySQL: `PATTERNS` such as _{table}_new for the work tables of online schema changes"},
	{"chunk-rows", "", asNumber, anyUse, "copy `N` rows at a time (500000)"},
	{"parallelism", "", asNumber, anyUse, "copy `N` chunks at once (4)"},
	{"batch-interval", "", asText, anyUse, "the least `TIME` between two batches that are not full (500ms)"},
	{"max-string-bytes", "", asNumber, anyUse, "the `BYTES` of the longest STRING that the BEs take (10485760)"},
}

var dorisSettings = []setting{
	{"clean-target", "", asSwitch, jobUses, "from Doris: set aside the target's tables that the source lacks"},
	{"storage-medium", "", asText, jobUses, "from Doris: `RULE` for the target's partitions: adaptive, same, hdd or ssd"},
	{"require-approval", "", asSwitch, jobUses, "from Doris: a table that needs a recopy waits for 'dorisync resync'"},
	{"delay", "", asText, jobUses, "from Doris: apply each change only once it is `TIME` old, such as 1h; 0 for no delay"},
	{"stop-at", "", asText, jobUses, "from Doris: apply nothing at or after this `MARK`, a commit seq or a time with its zone; '' for none"},
	{"sub-transactions", "", asSwitch, jobUses, "from Doris: =false carries a backlog one load at a time"},
	{"single-replica-ingest", "", asSwitch, jobUses, "from Doris: one replica downloads each rowset, and passes it on"},
	{"reuse-binlog-label", "", asSwitch, jobUses, "from Doris: give the target's transactions the source's labels"},
	{"max-loads-per-second", "", asNumber, jobUses, "from Doris: apply at most `N` loads a second, on average; 0 for no limit"},
	{"copy-batch-tables", "", asNumber, jobUses, "from Doris: back up `N` tables at a time (100)"},
}

var verifySettings = []setting{
	{"verify-every", "", asText, jobUses, "verify the job by itself, this `TIME` after the last one (0: never)"},
	{"verify-depth", "", asText, jobUses, "`WHAT` those verifies compare: catalog, counts, checksums (the default) or keys"},
	{"verify-load", "", asNumber, jobUses, "they and the audits compare for at most this `PERCENT` of the time (10)"},
	{"audit-keys", "", asSwitch, jobUses, "from Doris: =false stops the audits for duplicate keys in what the job wrote"},
	{"audit-keys-every", "", asText, jobUses, "from Doris: `TIME` between two of those audits (10m)"},
	{"auto-repair", "", asSwitch, jobUses, "copy again what a verify finds to differ, unless someone else wrote it"},
}

func loginSettings(side string, uses use) []setting {
	return []setting{
		{side + "-user", side + ".user", asText, uses & updates, "log in to the " + side + " as this `USER`"},
		{side + "-password-from", side + ".password_from", asText, uses &^ demos, "`WHERE` the daemon finds the password: env:NAME or file:/PATH"},
		{side + "-tls", side + ".tls.mode", asText, uses, "TLS `MODE`: disable, require, verify-ca or verify-full"},
		{side + "-ca", side + ".tls.ca", asFile, uses, "trust the CA in this PEM `FILE`"},
		{side + "-cert", side + ".tls.certificate", asFile, uses, "show the client certificate in this PEM `FILE`"},
		{side + "-key", side + ".tls.key", asFile, uses, "that certificate's key, in a PEM `FILE`"},
		{side + "-server-name", side + ".tls.server_name", asText, uses, "expect this `NAME` in the server's certificate"},
	}
}

var dorisLoginSettings = []setting{
	{"source-plain-http", "source.plain_http", asSwitch, jobUses, "use TLS on a Doris source's SQL port alone"},
	{"target-plain-http", "target.plain_http", asSwitch, jobUses, "use TLS on the target's SQL port alone"},
	{"source-host-mapping", "source.host_mapping", asPairs, jobUses, "reach a node of a Doris source elsewhere, as `KNOWN=REACHABLE`; repeatable"},
	{"target-host-mapping", "target.host_mapping", asPairs, jobUses, "the same for the target, as `KNOWN=REACHABLE`"},
}
