package fleet

// Ready reports whether the node may run jobs: it is not stopping, and holds its lease in the store.
func (n *Node) Ready() bool { return n.term.Load().Err() == nil }
