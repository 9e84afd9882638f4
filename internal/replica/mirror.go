package replica

import (
	"slices"

	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/residence"
)

// mirror is a variable on all devices. The first has the variable itself. Each other has a double with a ledger
// of its own, which steps keep equal, and which is filled anew when anything else has written the variable.
type mirror struct {
	home
	doubles []home
	// filled is set while the doubles hold the given version of the variable.
	filled  bool
	version uint64
}

type home struct {
	array  *prim.Array
	ledger *residence.Ledger
}

func (g *Group) mirrorOf(state plan.State, resident bool) *mirror {
	if m := g.mirrors[state.Ledger]; m != nil {
		return m
	}
	m := &mirror{home: home{state.Array, state.Ledger}}
	for range g.devices[1:] {
		// A device with a memory of its own only reads the host's.
		double := home{state.Array, &residence.Ledger{}}
		if !resident || state.Array.DType() == prim.String {
			double.array = prim.NewArray(state.Array.DType(), state.Array.Shape())
		}
		m.doubles = append(m.doubles, double)
	}
	g.mirrors[state.Ledger] = m
	return m
}

func (g *Group) statesOf(device int, states []plan.State) []plan.State {
	states = slices.Clone(states)
	for i := range states {
		if state := &states[i]; device > 0 && state.Ledger != nil {
			double := g.mirrors[state.Ledger].doubles[device-1]
			state.Array, state.Ledger, state.Version = double.array, double.ledger, double.ledger.Version
		}
	}
	return states
}

// refresh comes before a run.
func (m *mirror) refresh(resident bool) error {
	stale := len(m.doubles) > 0 && (!m.filled || m.version != m.ledger.Version())
	if stale || !resident {
		if err := m.ledger.Fetch(m.array); err != nil {
			return err
		}
	}
	if stale {
		for _, double := range m.doubles {
			if double.array != m.array {
				double.array.CopyFrom(m.array)
			}
			double.ledger.HostWrote()
		}
		m.filled, m.version = true, m.ledger.Version()
	}
	return nil
}

// wrote follows a run that has assigned the variable on all devices.
func (m *mirror) wrote() {
	m.noteWrite()
	for _, double := range m.doubles {
		double.noteWrite()
	}
	m.version = m.ledger.Version()
}

// noteWrite records a write, unless a device has.
func (h home) noteWrite() {
	if !h.ledger.Ahead() {
		h.ledger.HostWrote()
	}
}
