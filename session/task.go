package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
)

// task is the part of the graph that a request needs, as a function whose nodes have their names for scopes.
// It is also that function's device, which hands each node on to its own.
type task struct {
	request
	session  *Session
	function *function.Function
	// inputs are the placeholders, and the constants that are fed.
	inputs   []*graph.Node
	devices  map[string]*device // by the name of the node
	programs map[*program]bool
	log      *runLog // nil unless it is measured
}

// excerpt is what a request needs of a graph.
type excerpt struct {
	nodes       []*graph.Node // oldest first
	assignments []assignment
	variables   map[*graph.Node]*engine.Variable
	key         *graph.Node // of the random ops
}

func (s *Session) newTask(r request) (*task, error) {
	s.graph.refuseStrays()
	if err := cmp.Or(s.graph.err, s.checkScopes()); err != nil {
		return nil, err
	}
	e, err := s.graph.excerpt(r)
	if err != nil {
		return nil, err
	}
	t := &task{request: r, session: s, devices: map[string]*device{}, programs: map[*program]bool{}}
	if r.measured {
		t.log = &runLog{session: s}
	}
	if err := t.place(e); err != nil {
		return nil, err
	}
	return t, t.trace(e)
}

func (g *Graph) excerpt(r request) (*excerpt, error) {
	accesses, key, _ := internals.Effects(g.call)
	e, roots := &excerpt{variables: map[*graph.Node]*engine.Variable{}, key: key}, slices.Clone(r.fetches)
	for _, a := range accesses {
		e.variables[a.First] = a.Variable
	}
	assigned := map[*engine.Variable]bool{}
	for i, u := range r.updates {
		if u == nil || u.graph != g {
			return nil, fmt.Errorf("update %d is nil, or belongs to another graph", i+1)
		}
		for _, a := range u.assignments {
			if assigned[a.variable] {
				return nil, fmt.Errorf("two of the updates assign %s; run them one after the other", a.variable.Path())
			}
			assigned[a.variable], e.assignments, roots = true, append(e.assignments, a), append(roots, a.old, a.new)
		}
	}
	e.nodes = internals.Trace(g.call).Needs(roots)

	inLoops := map[*graph.Node]bool{}
	for _, n := range slices.Backward(e.nodes) {
		loop, _ := graph.ScanOf(n)
		for _, parameter := range loop.Parameters {
			inLoops[parameter] = true
		}
		if n.Op == nil && !inLoops[n] && n != key && e.variables[n] == nil && g.placeholders[n.Scope] != n {
			return nil, errors.New("the run needs a tensor that belongs to another graph, or to the inside of a scan: " + n.Scope)
		}
	}
	return e, nil
}

func isConstant(n *graph.Node) bool {
	_, ok := n.Op.(prim.Constant)
	return ok
}

func (e *excerpt) opTypeOf(n *graph.Node) string {
	switch _, isPart := n.Op.(graph.Part); {
	case isPart:
		return e.opTypeOf(n.Inputs[0])
	case n.Op != nil:
		return n.Op.Name()
	case e.variables[n] != nil:
		return "Variable"
	}
	return "Placeholder"
}

func (t *task) place(e *excerpt) error {
	s, p := t.session, &placer{Session: t.session, opTypeOf: e.opTypeOf, stores: map[*graph.Node]*graph.Node{}}
	for _, a := range e.assignments {
		p.stores[a.new] = a.old
	}
	// Each device has its own copy of the constants that it reads.
	nodes := slices.DeleteFunc(slices.Clone(e.nodes), func(n *graph.Node) bool {
		given := n.Op == nil && e.variables[n] == nil && s.graph.placeholders[n.Scope] != n
		return (given || isConstant(n)) && !slices.Contains(t.fetches, n)
	})
	for _, n := range nodes {
		s.graph.name(n)
	}
	placed, err := p.place(nodes)
	if err != nil {
		return err
	}
	var lines strings.Builder
	for _, n := range nodes {
		if name := s.graph.name(n); t.devices[name] == nil {
			t.devices[name] = placed[n]
			fmt.Fprintf(&lines, "%s (%s): %s\n", name, e.opTypeOf(n), placed[n].name)
		}
	}
	if w := s.config.LogPlacement; w != nil {
		if _, err := fmt.Fprint(w, lines.String()); err != nil {
			return fmt.Errorf("logging the placement: %w", err)
		}
	}
	return nil
}

// fedNodes returns the placeholders, and an operand of each node that reads only constants. The planner
// would otherwise work that node out itself, and not on its device.
func (g *Graph) fedNodes(e *excerpt) (fed []*graph.Node) {
	for _, n := range e.nodes {
		_, repeats := n.Op.(prim.Broadcast)
		switch {
		case n.Op == nil && g.placeholders[n.Scope] == n:
			fed = append(fed, n)
		case len(n.Inputs) > 0 && !repeats && !slices.ContainsFunc(n.Inputs, func(in *graph.Node) bool { return !isConstant(in) || slices.Contains(fed, in) }):
			fed = append(fed, slices.MinFunc(n.Inputs, func(a, b *graph.Node) int { return cmp.Compare(a.Type.Shape.Size(), b.Type.Shape.Size()) }))
		}
	}
	return fed
}

func (t *task) trace(e *excerpt) (err error) {
	g := t.session.graph
	t.inputs = g.fedNodes(e)
	parameters := make([]function.Input, len(t.inputs))
	for i, n := range t.inputs {
		parameters[i] = function.Input{Name: n.Scope, Type: n.Type}
	}
	t.function, err = function.Trace(parameters, false, func(c *engine.Call, inputs []engine.Tensor) (outputs []engine.Tensor, _ error) {
		copies := map[*graph.Node]*graph.Node{}
		for i, n := range t.inputs {
			copies[n], _ = internals.Node(inputs[i])
		}
		for _, n := range e.nodes {
			if v := e.variables[n]; v != nil {
				copies[n], _ = internals.Node(c.Read(v))
			} else if n == e.key {
				internals.Uniform(c, nil, nil) // makes the key
				_, copies[n], _ = internals.Effects(c)
			}
		}
		internals.Trace(c).Import(internals.Trace(g.call), e.nodes, copies, func(n, copied *graph.Node) {
			if n.Op != nil && !isConstant(n) {
				copied.Scope = g.name(n)
			}
			// As an output, a dynamic op is run even if only its shape is used.
			if dynamic, ok := n.Op.(prim.Dynamic); ok {
				copied.Op, outputs = t.log.timed(dynamic, copied.Scope, t.devices[copied.Scope]), append(outputs, internals.Tensor(copied))
			}
		})
		for _, a := range e.assignments {
			c.Assign(a.variable, internals.Tensor(copies[a.new]))
		}
		for _, n := range t.fetches {
			outputs = append(outputs, internals.Tensor(copies[n]))
		}
		return outputs, nil
	})
	return err
}
