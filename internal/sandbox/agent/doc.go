// Package agent is what the sandbox's FEs and BEs say to each other.
//
// Most of it is Doris's own Thrift protocol, as tagged structs for package wire, cut down
// to the fields that the sandbox uses. The rest is the /sandbox/ interface on a BE's HTTP
// port, which Doris does not have: see Client.
//
//	FE to BE, heartbeat port:  heartbeat(MasterInfo) HeartbeatResult
//	FE to BE, BE port:         submit_tasks([]Task) AgentResult
//	                           get_tablet_stat() TabletStatResult
//	                           make_snapshot(SnapshotRequest) AgentResult
//	                           release_snapshot(string) AgentResult
//	BE to FE:                  report(ReportRequest) Result
//	                           finishTask(FinishTaskRequest) Result
//	                           loadTxnBegin(LoadTxnBeginRequest) LoadTxnBeginResult
//	                           streamLoadPut(StreamLoadPutRequest) StreamLoadPutResult
//	                           loadTxnCommit, loadTxnPreCommit(LoadTxnCommitRequest) Result
//	                           loadTxn2PC(LoadTxn2PCRequest) Result
//	                           loadTxnRollback(LoadTxnRollbackRequest) Result
//	                           createPartition(CreatePartitionRequest) CreatePartitionResult
//	                           getAutoIncrementRange(AutoIncrementRequest) AutoIncrementResult
//	                           reportExecStatus(ExecStatus) Result
package agent
