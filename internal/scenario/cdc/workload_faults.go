package cdc

// mishap is a fault other than a kill, with work going on during it.
func (w *workload) mishap() {
	choices := []func(){w.loseReplies, w.delayReplies, w.fillStore, w.changeMaster}
	if w.nodes {
		choices = append(choices, w.loseOwner, w.loseOwner, w.loseOwner, w.loseStore)
	}
	pick(w, choices)()
}

const ddlCalls = `'(CREATE|ALTER|TRUNCATE|DROP) TABLE'`

// catch has the next load meet a fault.
func (w *workload) catch(fault string) {
	w.line("break %s times=1", fault)
	w.insert(w.table())
	w.line("await")
}

func (w *workload) loseReplies() {
	w.line("fault target %s lose times=2 maybe", ddlCalls)
	w.catch(pick(w, []string{"load-reply", "load-committed", "commit-reply"}))
	w.work()
	w.line("sync\nclear")
}

// delayReplies lets a load or its commit go on only after a new process has overtaken it.
func (w *workload) delayReplies() {
	w.catch(pick(w, []string{"load-commit", "commit"}) + " hold")
	w.line("restart")
	w.insert(w.table())
	w.update(w.table())
	w.line("sync\nforget\nclear")
}

func (w *workload) fillStore() {
	w.line("store fill")
	w.insert(w.table())
	w.line("expect error .")
	w.work()
	w.line("store free")
}

func (w *workload) changeMaster() {
	w.catch("commit hold")
	w.line("failover target\nclear")
	w.work()
}

// loseOwner freezes the job's node in a load, or cuts it off from the store. It comes back when
// its successor has written the same rows.
func (w *workload) loseOwner() {
	w.catch(pick(w, []string{"load", "load-commit", "commit"}) + " hold")
	w.line("node owner %s", pick(w, []string{"suspend", "suspend", "cut", "silence"}))
	w.line("expect not owner it")
	w.delete(w.table())
	w.update(w.table())
	w.line("sync\nforget\nclear\nnode all heal")
	w.work()
}

func (w *workload) loseStore() {
	w.line("node all %s", pick(w, []string{"cut", "silence"}))
	w.work()
	w.line("expect log 'stopped its jobs'\nnode all heal")
}
