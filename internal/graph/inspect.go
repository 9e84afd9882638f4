package graph

// TracedScan is what [Scan] has recorded. The node's inputs are the first carries, the sequences
// and the captured values. Its parts are the last carries, their histories and the stacked values.
type TracedScan struct {
	// Parameters are the body's carries and elements, and Results its next carries and emitted values.
	Parameters, Results []*Node
	Carries             int
	Reverse             bool
	// Origins holds the node in whose shape a symbol first stood, for those that start in the body.
	Origins map[int]*Node
}

// ScanOf returns the loop that n stands for, if it is one.
func ScanOf(n *Node) (TracedScan, bool) {
	l, ok := n.Op.(*tracedLoop)
	if !ok {
		return TracedScan{}, false
	}
	return TracedScan{Parameters: l.parameters, Results: l.results, Carries: l.carries, Reverse: l.reverse, Origins: l.origins}, true
}

// Origins returns the node in whose shape each symbol first stood, outside any loop. The caller must not change it.
func (t *Trace) Origins() map[int]*Node { return t.origins }
