package op

// Close lets go of the node's store, if it has one. All that was written is on disk
// already, so closing can lose nothing.
func (n *Node) Close() {
	if n.Store != nil {
		_ = n.Store.Close()
	}
}
