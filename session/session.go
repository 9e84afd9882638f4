package session

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
)

// maxTasks bounds the combinations of fetches and updates that stay planned.
const maxTasks = 32

// Session runs a graph on some devices. Any goroutine may use it, but the runs of one graph take turns.
type Session struct {
	graph    *Graph
	config   Config
	devices  []*device // those that are preferred first
	whyNoGPU string

	tasks  []*task // the one that ran last comes last
	runs   int64
	blocks int // those that have been given an ID
	closed bool
}

// New opens the devices. It fails if the config cannot be met, if the graph holds a mistake, or if one of its
// scopes names a device that is missing and soft placement is off.
func New(g *Graph, c Config) (_ *Session, err error) {
	defer guard.Recover(&err)
	if !g.made() {
		return nil, errNotMade
	}
	s := &Session{graph: g, config: c}
	if s.devices, s.whyNoGPU, err = c.open(); err != nil {
		return nil, err
	}
	if err := s.checkScopes(); err != nil {
		return nil, err
	}
	if g.err != nil {
		return nil, g.err
	}
	return s, nil
}

// Devices returns the names of the session's devices. A node that asks for none goes to the first that can run it.
func (s *Session) Devices() []string {
	if s == nil {
		return nil
	}
	var names []string
	for _, d := range s.devices {
		names = append(names, d.name)
	}
	return names
}

func (s *Session) checkScopes() error {
	names := s.Devices()
	for _, scope := range s.graph.scopes {
		if scope.device == "" || s.config.AllowSoftPlacement || slices.Contains(names, scope.device) {
			continue
		}
		why := ""
		if strings.HasPrefix(scope.device, gpu) && s.whyNoGPU != "" {
			why = " (" + s.whyNoGPU + ")"
		}
		return fmt.Errorf("the graph asks for %s, but the session has only %s%s; add the device to the config, or set AllowSoftPlacement",
			scope.device, strings.Join(names, ", "), why)
	}
	return nil
}

// RunOptions holds all that a run takes beside its fetches.
type RunOptions struct {
	// Feeds holds the values of the placeholders, by their names. Those that the run does not need may be left out.
	Feeds map[string]*engine.Array
	// Updates are stored when all has been computed. So everything in a run reads the values that it began with.
	Updates []*Update
	// Metadata, if set, is filled with what the run took. On a GPU that slows it.
	Metadata *RunMetadata

	_ [0]func()
}

// Run computes what the fetches and the updates need, and no more, and returns the values of the fetches. A run
// that fails changes no variable. ctx ends the wait for other runs of the graph, but not a run that has begun.
//
// The first run of some fetches and updates places and plans them, as does each new shape of a feed.
func (s *Session) Run(ctx context.Context, o RunOptions, fetches ...engine.Tensor) (_ []*engine.Array, err error) {
	defer guard.Recover(&err)
	if s == nil || s.graph == nil {
		return nil, errors.New("the session was not made by session.New")
	}
	if ctx == nil {
		return nil, errors.New("the session was run with a nil context")
	}
	select {
	case s.graph.turn <- struct{}{}:
		defer s.graph.endTurn()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.closed {
		return nil, errors.New("the session is closed")
	}
	if err := errors.Join(ctx.Err(), s.graph.err, s.graph.checkFeeds(o.Feeds)); err != nil {
		return nil, err
	}
	r := request{updates: slices.Clone(o.Updates), measured: o.Metadata != nil}
	for i, t := range fetches {
		n, err := internals.Node(t)
		if err != nil {
			return nil, fmt.Errorf("fetch %d: %w", i+1, err)
		}
		r.fetches = append(r.fetches, n)
	}
	crowded := len(s.tasks) > 0
	values, err := s.run(r, o)
	if _, full := errors.AsType[*limitError](err); full && crowded {
		// The programs of earlier runs may be what is in the way.
		if err = s.forget(len(s.tasks)); err == nil {
			values, err = s.run(r, o)
		}
	}
	return values, err
}

func (g *Graph) checkFeeds(feeds map[string]*engine.Array) error {
	for _, name := range slices.Sorted(maps.Keys(feeds)) {
		n, a := g.placeholders[name], feeds[name]
		switch {
		case n == nil:
			return fmt.Errorf("the graph has no placeholder %q%s", name, codec.Suggest(name, slices.Sorted(maps.Keys(g.placeholders))))
		case (*prim.Array)(a).Missing():
			return fmt.Errorf("placeholder %q was fed nil, or an array that NewArray did not make", name)
		case a.DType() == n.Type.DType && len(n.Type.Shape) == 0 && slices.Equal(a.Shape(), []int{1}):
			return fmt.Errorf("placeholder %q needs a scalar, but was fed %v; its Reshape() makes one", name, a)
		case a.DType() != n.Type.DType || !n.Type.Shape.Fits(a.Shape()):
			return fmt.Errorf("placeholder %q needs %v, but was fed %v", name, n.Type, a)
		}
	}
	return nil
}

// request is what a task is made for.
type request struct {
	fetches  []*graph.Node
	updates  []*Update
	measured bool
}

func (r request) equal(other request) bool {
	return r.measured == other.measured && slices.Equal(r.fetches, other.fetches) && slices.Equal(r.updates, other.updates)
}

func (s *Session) run(r request, o RunOptions) ([]*engine.Array, error) {
	t, err := s.taskFor(r)
	if err != nil {
		return nil, err
	}
	inputs := make([]*prim.Array, len(t.inputs))
	for i, n := range t.inputs {
		if constant, ok := n.Op.(prim.Constant); ok {
			inputs[i] = constant.Value
		} else if inputs[i] = (*prim.Array)(o.Feeds[n.Scope]); inputs[i] == nil {
			return nil, fmt.Errorf("placeholder %q must be fed a value of %v", n.Scope, n.Type)
		}
	}
	t.log.begin()
	outputs, err := t.function.Run(t, function.Step{Seed: s.graph.seed, Number: s.runs}, inputs)
	if err != nil {
		return nil, err
	}
	s.runs++
	if r.measured {
		*o.Metadata = t.log.metadata()
	}
	values := make([]*engine.Array, len(r.fetches))
	for i, out := range outputs[len(outputs)-len(values):] {
		values[i] = (*engine.Array)(out.Clone())
	}
	return values, nil
}

func (s *Session) taskFor(r request) (t *task, err error) {
	if at := slices.IndexFunc(s.tasks, func(t *task) bool { return t.equal(r) }); at >= 0 {
		t = s.tasks[at]
		s.tasks = slices.Delete(s.tasks, at, at+1)
	} else if t, err = s.newTask(r); err != nil {
		return nil, err
	}
	s.tasks = append(s.tasks, t)
	return t, s.forget(max(0, len(s.tasks)-maxTasks))
}

// forget closes so many tasks, of those that have been unused for longest.
func (s *Session) forget(count int) (err error) {
	for _, t := range s.tasks[:count] {
		for p := range t.programs {
			err = errors.Join(err, p.Close())
		}
	}
	s.tasks = slices.Delete(s.tasks, 0, count)
	return err
}

// Close gives back the memory of the session's programs at once. The variables keep their values.
func (s *Session) Close() error {
	if s == nil || s.graph == nil {
		return nil
	}
	s.graph.turn <- struct{}{}
	defer s.graph.endTurn()
	s.closed = true
	return s.forget(len(s.tasks))
}
