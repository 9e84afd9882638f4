package session

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/optimize"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

// Graph holds placeholders and variables, and knows where the nodes that are made from them should run.
// Constants and all computation come from package ops.
//
// A mistake sticks to its tensor. One that has no tensor sticks to the graph, and comes out of [New] and
// [Session.Run]. A graph may grow after a session has run it, but not during a run.
type Graph struct {
	// turn holds a token while a run uses the variables and the names.
	turn chan struct{}

	call         *engine.Call
	placeholders map[string]*graph.Node
	// variables are those whose paths, and so whose first values, the graph has chosen.
	variables  map[string]*engine.Variable
	optimizers map[engine.Optimizer]*optimize.State
	scopes     []*scope // in the order of their starts
	names      map[*graph.Node]string
	taken      map[string]int // for each name, the last suffix that it was given
	seed       int64
	recording  bool
	err        error
}

// NewGraph returns an empty graph.
func NewGraph() *Graph {
	return &Graph{
		turn: make(chan struct{}, 1),
		call: internals.NewCall(false), placeholders: map[string]*graph.Node{}, variables: map[string]*engine.Variable{},
		optimizers: map[engine.Optimizer]*optimize.State{}, names: map[*graph.Node]string{}, taken: map[string]int{},
	}
}

var errNotMade = errors.New("the graph was not made by session.NewGraph")

func (g *Graph) made() bool { return g != nil && g.call != nil }

func (g *Graph) endTurn() { <-g.turn }

// fail notes a mistake with the place in the program that made it.
func (g *Graph) fail(err error) {
	if err != nil && g.err == nil {
		g.err = located(err)
	}
}

func located(err error) error {
	if site := guard.Caller(); site != "" {
		return fmt.Errorf("%s: %w", site, err)
	}
	return err
}

// SetSeed chooses the seed of random ops, and of the variables that have no value yet. It is 0 at first.
func (g *Graph) SetSeed(seed int64) {
	if g.made() {
		g.seed = seed
		for name, v := range g.variables {
			internals.Address(v, name, seed, true)
		}
	}
}

// Placeholder returns a tensor that each run feeds under the given name. A dimension of -1 may differ from run to
// run, as may one that is unknown in the Shape of another tensor.
func (g *Graph) Placeholder(name string, dtype engine.DType, shape ...int) engine.Tensor {
	if !g.made() {
		return engine.Errorf("%w", errNotMade)
	}
	shape = slices.Clone(shape)
	for axis, n := range shape {
		if prim.IsSymbol(n) {
			shape[axis] = prim.Unknown
		}
	}
	err := g.checkName("placeholder", name)
	if dtype > engine.Uint64 || slices.ContainsFunc(shape, func(n int) bool { return n < prim.Unknown }) {
		err = fmt.Errorf("placeholder %q needs a dtype, and dimensions from -1 up, not %v of shape %v", name, dtype, shape)
	}
	if err != nil {
		return engine.Errorf("%w", located(err))
	}
	n := internals.Trace(g.call).Placeholder(name, prim.Type{DType: dtype, Shape: shape})
	g.placeholders[name] = n
	g.name(n)
	return internals.Tensor(n)
}

func (g *Graph) checkName(kind, name string) error {
	if _, taken := g.taken[name]; taken || name == "" {
		return fmt.Errorf("a %s needs a name of its own, but %q is empty or taken", kind, name)
	}
	return nil
}

// Variable declares a variable. Its first value is drawn on first use, unless SetValue gives it one. The value
// lies in the variable, so all sessions of the graph share it.
func (g *Graph) Variable(w engine.Weight) *engine.Variable {
	declared, err := internals.Declare(nil, func(b *engine.Build) error {
		b.AddWeight(w)
		return nil
	})
	v := declared[0]
	if !g.made() {
		return v
	}
	if err = cmp.Or(g.checkName("variable", w.Name), err); err != nil {
		g.fail(err)
		return v
	}
	g.adopt(v, w.Name)
	g.NameOf(g.Read(v))
	return v
}

func (g *Graph) adopt(v *engine.Variable, name string) {
	g.variables[name] = v
	internals.Address(v, name, g.seed, true)
}

// Read returns the value that a variable has when a run starts. It may also be a weight of a model.
func (g *Graph) Read(v *engine.Variable) engine.Tensor {
	if !g.made() {
		return engine.Errorf("%w", errNotMade)
	}
	return g.call.Read(v)
}

// Update is new values for some variables. They are stored by each run that is given it, if that succeeds.
type Update struct {
	graph       *Graph
	assignments []assignment
}

type assignment struct {
	variable *engine.Variable
	old, new *graph.Node
}

// Assign returns the update that gives a variable a value.
func (g *Graph) Assign(v *engine.Variable, value engine.Tensor) *Update {
	return g.Record(func(c *engine.Call) error {
		c.Assign(v, value)
		return nil
	})
}

// Minimize returns one step of an optimizer on the sum of loss and of the variables' penalties. The optimizer
// keeps its state with the graph, for as long as the same pointer is used.
func (g *Graph) Minimize(optimizer engine.Optimizer, loss engine.Tensor, variables ...*engine.Variable) *Update {
	return g.Record(func(c *engine.Call) error {
		state, err := g.stateOf(optimizer)
		switch {
		case err != nil:
			return err
		case len(variables) == 0:
			return errors.New("no variables were given to minimize over")
		}
		total, values := ops.Sum(loss), make([]engine.Tensor, len(variables))
		for i, v := range variables {
			if v == nil || !v.Trainable() {
				return fmt.Errorf("variable %d of those to minimize over is nil or not trainable", i+1)
			}
			values[i] = c.Read(v)
			if regularizer := internals.Weight(v).Regularizer; regularizer != nil {
				total = ops.Add(total, ops.Sum(regularizer.Penalty(values[i])))
			}
		}
		return state.Apply(c, variables, ops.Gradients(total, values...))
	})
}

func (g *Graph) stateOf(optimizer engine.Optimizer) (*optimize.State, error) {
	state, err := optimize.New(optimizer)
	switch {
	case err != nil:
		return nil, err
	case g.optimizers[optimizer] == nil:
		g.optimizers[optimizer] = state
	}
	return g.optimizers[optimizer], g.optimizers[optimizer].CheckIntact()
}

// Record lends build a Call, with which it can apply layers, draw random numbers and assign variables. The
// tensors that it makes belong to the graph, and the update that it returns holds all its assignments. Layers
// run as for a prediction, unless they are applied through c.WithTraining. The Call must not assign once build has returned.
func (g *Graph) Record(build func(c *engine.Call) error) *Update {
	u := &Update{graph: g}
	if !g.made() {
		return u
	}
	if g.recording || build == nil {
		g.fail(errors.New("an update needs a function that records no other update"))
		return u
	}
	g.refuseStrays()
	g.recording = true
	err := guard.Run(func() error { return build(g.call) })
	g.recording = false

	g.fail(err)
	u.assignments = g.settle()
	return u
}

// refuseStrays notes what a Call has assigned outside of Record, which would otherwise pass for the variable's value.
func (g *Graph) refuseStrays() {
	if strays := g.settle(); len(strays) > 0 {
		g.fail(fmt.Errorf("%s was assigned through a Call whose Record had returned, so no update holds that", strays[0].variable.Path()))
	}
}

// settle takes over what has been done through the Call, and returns its assignments.
func (g *Graph) settle() (assignments []assignment) {
	accesses, _, stuck := internals.Effects(g.call)
	if g.fail(stuck); len(internals.TakeLosses(g.call)) > 0 {
		g.fail(errors.New("a layer has added a loss, which only a model can minimize"))
	}
	for i, a := range accesses {
		// A layer that is in no model has no path, and would draw the same weights as its like.
		if v := a.Variable; v.Path() == v.Name() && internals.InLayer(v) && (v.Trainable() || internals.Weight(v).Initializer != nil) {
			g.adopt(v, fmt.Sprintf("layer/%d/%s", i, v.Name()))
		}
		if a.Latest != a.First {
			assignments = append(assignments, assignment{a.Variable, a.First, a.Latest})
		}
		a.Latest, a.Earlier = a.First, nil
	}
	return assignments
}

// NameOf returns the name of a tensor's node in errors, in the placement log and in [RunMetadata], such as
// "MatMul_1". A node is named when it is first run or asked about.
func (g *Graph) NameOf(t engine.Tensor) string {
	n, err := internals.Node(t)
	if err != nil || !g.made() {
		return ""
	}
	g.turn <- struct{}{}
	defer g.endTurn()
	return g.name(n)
}

func (g *Graph) name(n *graph.Node) string {
	if _, isPart := n.Op.(graph.Part); isPart {
		return g.name(n.Inputs[0])
	}
	if name, named := g.names[n]; named {
		return name
	}
	base := n.Scope
	if n.Op != nil {
		base = path.Join(base, n.Op.Name())
	}
	name := base
	for _, taken := g.taken[name]; taken; _, taken = g.taken[name] {
		g.taken[base]++
		name = fmt.Sprintf("%s_%d", base, g.taken[base])
	}
	g.names[n], g.taken[name] = name, 0
	return name
}
