package job

// A Reason is the kind of thing that has cost a recopy. Events give the cause in words.
type Reason string

// The reasons for a recopy.
const (
	ForOrder      Reason = "ordered"     // by the operator
	ForChange     Reason = "change"      // to a table or its options, which cannot be replayed
	ForDrift      Reason = "drift"       // the job found the two sides out of step
	ForLostBinlog Reason = "binlog_lost" // before it was read
	ForVerify     Reason = "verify"      // which found a difference
)

// Recopies counts the copies that a job has begun since its first, by their reasons.
type Recopies struct {
	Ordered    int64 `json:"ordered"`
	Change     int64 `json:"change"`
	Drift      int64 `json:"drift"`
	BinlogLost int64 `json:"binlog_lost"`
	Verify     int64 `json:"verify"`
}

// ByReason returns each reason's count.
func (r *Recopies) ByReason() map[Reason]*int64 {
	return map[Reason]*int64{ForOrder: &r.Ordered, ForChange: &r.Change, ForDrift: &r.Drift, ForLostBinlog: &r.BinlogLost, ForVerify: &r.Verify}
}

// Count adds one. No reason stands for a copy that takes the place of one already counted.
func (r *Recopies) Count(reason Reason) {
	if reason != "" {
		*r.ByReason()[reason]++
	}
}
