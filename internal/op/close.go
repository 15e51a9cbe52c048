package op

// Close ends the agents and commands that the node keeps, and lets go of its store, if it has one.
// All that was written is on disk already, so closing can lose nothing.
func (n *Node) Close() {
	n.Console.Close()
	n.kept.Close()
	n.hall.Close()
	if n.Store != nil {
		_ = n.Store.Close()
	}
}
