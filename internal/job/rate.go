package job

import "time"

// burst is how much unused time a Rate saves up.
const burst = time.Second

// Rate spreads work over time. A piece of work is never split: one of any size may go when
// nothing is owed, and the next waits until it is paid for. The zero value has no limit.
type Rate struct {
	PerSecond int
	paidAt    time.Time
}

// Owed returns how long the next piece has to wait.
func (r *Rate) Owed(now time.Time) time.Duration { return max(0, r.paidAt.Sub(now)) }

// Spend books n units of work.
func (r *Rate) Spend(now time.Time, n int64) {
	if r.PerSecond <= 0 {
		return
	}
	if saved := now.Add(-burst); r.paidAt.Before(saved) {
		r.paidAt = saved
	}
	r.paidAt = r.paidAt.Add(time.Duration(float64(n) / float64(r.PerSecond) * float64(time.Second)))
}
