package job

// These are the kinds of text that a job file may write in any case, and the OpenAPI document lists.

// Words lists the kinds of job.
func (Kind) Words() []string { return words(Doris, MySQL, Postgres) }

// Words lists the states of a job.
func (State) Words() []string { return words(Running, Paused, Stopped) }

// Words lists the healths of a job.
func (Health) Words() []string {
	return words(HealthCopying, HealthStreaming, HealthDelayed, HealthAtMark, HealthRepairing, HealthDegraded,
		HealthStalled, HealthPaused, HealthStopped, HealthFinished)
}

// Words lists the states of a table.
func (TableState) Words() []string {
	return words(TableCopying, TableStreaming, TableRepairing, TableAwaitingApproval, TableHalted, TableCopied, TableGone, TableNotReplicated)
}

// Words lists the rules for the storage medium.
func (Medium) Words() []string { return words(MediumAdaptive, MediumSame, MediumHDD, MediumSSD) }

// Words lists the ways to begin.
func (Start) Words() []string { return words(StartInitial, StartLatest, StartAt, StartSnapshot) }

// Words lists the policies for a value that Doris cannot hold.
func (UnfitPolicy) Words() []string { return words(UnfitStop, UnfitNull, UnfitClamp, UnfitSkip) }

// Words lists the policies for a drop.
func (DropPolicy) Words() []string { return words(DropKeep, DropFollow) }

// Words lists the modes of TLS.
func (TLSMode) Words() []string { return words(TLSDisable, TLSRequire, TLSVerifyCA, TLSVerifyFull) }

// Words lists the depths of a verify.
func (Depth) Words() []string {
	return words(DepthCatalog, DepthCounts, DepthChecksums, DepthKeys, NoVerify)
}

// Words lists the verdicts of a verify.
func (Verdict) Words() []string { return words(Equal, Different, Unknown) }

// Words lists what declaring a job can come to.
func (Action) Words() []string { return words(Created, Updated, Unchanged, Deleted) }

func words[T ~string](values ...T) (all []string) {
	for _, value := range values {
		all = append(all, string(value))
	}
	return all
}
