package session

import (
	"fmt"
	"slices"
	"strings"

	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
)

// PlacementError says why a colocation group, which may be a single node, has no device.
type PlacementError struct {
	// Requested holds the devices that the scopes of its nodes ask for.
	Requested []string
	// Ops holds the group's op types. One whose devices depend on the dtype may come twice.
	Ops []GroupOp

	reason string
}

// GroupOp is the nodes of a colocation group that have one op type.
type GroupOp struct {
	Op string
	// Devices holds those kinds of the session's devices that can run it: "gpu", "cpu" or both.
	Devices []string
	Nodes   []string

	_ struct{}
}

func (e *PlacementError) Error() string {
	const mostListed = 4
	lines := []string{"cannot place a colocation group: " + e.reason + ". Its op types run on these devices:"}
	for _, op := range e.Ops {
		nodes := strings.Join(op.Nodes[:min(len(op.Nodes), mostListed)], ", ")
		if len(op.Nodes) > mostListed {
			nodes += fmt.Sprintf(" and %d more", len(op.Nodes)-mostListed)
		}
		lines = append(lines, fmt.Sprintf("  %s: %s (nodes: %s)", op.Op, strings.Join(op.Devices, ", "), nodes))
	}
	return strings.Join(lines, "\n")
}

// placer gives each colocation group a device.
type placer struct {
	*Session
	opTypeOf func(*graph.Node) string
	// stores holds the variable's node for each node that becomes its value. The two stay together.
	stores map[*graph.Node]*graph.Node

	nodes   []*graph.Node
	leaders map[*graph.Node]*graph.Node
}

// place returns the device of each node, and of each that one must stay with.
func (p *placer) place(nodes []*graph.Node) (map[*graph.Node]*device, error) {
	p.leaders = map[*graph.Node]*graph.Node{}
	for _, n := range nodes {
		p.add(n)
	}
	groups := map[*graph.Node][]*graph.Node{}
	for _, n := range p.nodes {
		groups[p.leader(n)] = append(groups[p.leader(n)], n)
	}
	placed := map[*graph.Node]*device{}
	for _, n := range p.nodes {
		if placed[n] != nil {
			continue
		}
		group := groups[p.leader(n)]
		d, err := p.choose(group)
		if err != nil {
			return nil, err
		}
		for _, member := range group {
			placed[member] = d
		}
	}
	return placed, nil
}

func (p *placer) add(n *graph.Node) {
	if p.leaders[n] != nil {
		return
	}
	p.leaders[n] = n
	_, companions := p.wishes(n)
	for _, other := range companions {
		p.add(other)
		p.leaders[p.leader(n)] = p.leader(other)
	}
	p.nodes = append(p.nodes, n)
}

func (p *placer) wishes(n *graph.Node) (device string, companions []*graph.Node) {
	if variable := p.stores[n]; variable != nil {
		return "", []*graph.Node{variable}
	}
	if _, isPart := n.Op.(graph.Part); isPart {
		return "", n.Inputs
	}
	device, companions = p.graph.wishes(n)
	return device, append(companions, graph.InsideOf(n)...)
}

func (p *placer) leader(n *graph.Node) *graph.Node {
	for p.leaders[n] != n {
		n, p.leaders[n] = p.leaders[n], p.leaders[p.leaders[n]]
	}
	return n
}

func (d *device) runs(n *graph.Node) bool {
	dtypes := []prim.DType{n.Type.DType}
	for _, in := range n.Inputs {
		dtypes = append(dtypes, in.Type.DType)
	}
	return d.takes(n.Op, dtypes)
}

func (p *placer) choose(group []*graph.Node) (*device, error) {
	var requested []string
	able := slices.Clone(p.devices)
	for _, n := range group {
		if name, _ := p.wishes(n); name != "" && !slices.Contains(requested, name) {
			requested = append(requested, name)
		}
		able = slices.DeleteFunc(able, func(d *device) bool { return !d.runs(n) })
	}
	soft := p.config.AllowSoftPlacement
	switch {
	case len(able) == 0:
		return nil, p.explain(group, requested, "no device runs all of it")
	case len(requested) > 1 && !soft:
		return nil, p.explain(group, requested, "its nodes ask for "+strings.Join(requested, " and "))
	}
	for _, name := range requested {
		if at := slices.IndexFunc(able, func(d *device) bool { return d.name == name }); at >= 0 {
			return able[at], nil
		}
	}
	if len(requested) == 0 {
		return able[0], nil
	}
	if !soft {
		return nil, p.explain(group, requested, "it asks for "+requested[0]+", which cannot run all of it")
	}
	return able[max(0, slices.IndexFunc(able, func(d *device) bool { return strings.HasPrefix(requested[0], d.kind) }))], nil
}

func (p *placer) explain(group []*graph.Node, requested []string, reason string) error {
	e := &PlacementError{Requested: requested, reason: reason}
	for _, n := range group {
		op := GroupOp{Op: p.opTypeOf(n)}
		for _, d := range p.devices {
			if d.runs(n) && !slices.Contains(op.Devices, d.kind) {
				op.Devices = append(op.Devices, d.kind)
			}
		}
		at := slices.IndexFunc(e.Ops, func(other GroupOp) bool { return other.Op == op.Op && slices.Equal(other.Devices, op.Devices) })
		if at < 0 {
			at, e.Ops = len(e.Ops), append(e.Ops, op)
		}
		if name := p.graph.name(n); !slices.Contains(e.Ops[at].Nodes, name) {
			e.Ops[at].Nodes = append(e.Ops[at].Nodes, name)
		}
	}
	return e
}
