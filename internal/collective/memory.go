package collective

import (
	"fmt"
	"slices"
	"sync"
)

// InMemory returns the worlds of so many workers that are goroutines of this process, for tests. Workers
// that make different calls get an error.
func InMemory(size int) []World {
	m := &meeting{calls: make([]call, size)}
	m.changed.L = &m.mutex
	worlds := make([]World, size)
	for rank := range worlds {
		worlds[rank] = member{m, rank}
	}
	return worlds
}

// meeting holds the calls of the workers that have arrived. The last to come does the work.
type meeting struct {
	mutex    sync.Mutex
	changed  sync.Cond
	calls    []call
	arrived  int
	finished int
	failure  error
}

type call struct {
	name     string
	floats   []float32
	ints     []int64
	bytes    []byte
	gathered *[][]byte
}

func (c call) length() int {
	if c.gathered != nil {
		return 0
	}
	return len(c.floats) + len(c.ints) + len(c.bytes)
}

type member struct {
	*meeting
	rank int
}

func (m member) Rank() int { return m.rank }

func (m member) Size() int { return len(m.calls) }

func (m member) Neighbours() (index, count int) { return m.rank, len(m.calls) }

func (m member) Cores() int { return 1 }

func (m member) SumFloats(values []float32) error {
	return m.meet(call{name: "SumFloats", floats: values})
}

func (m member) SumInts(values []int64) error { return m.meet(call{name: "SumInts", ints: values}) }

func (m member) Broadcast(data []byte) error { return m.meet(call{name: "Broadcast", bytes: data}) }

func (m member) AllGather(data []byte) (all [][]byte, err error) {
	err = m.meet(call{name: "AllGather", bytes: data, gathered: &all})
	return all, err
}

func (m member) Abort(cause error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.failure == nil {
		m.failure = fmt.Errorf("worker %d has ended the job: %w", m.rank, cause)
	}
	m.changed.Broadcast()
}

func (m member) meet(c call) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.failure != nil {
		return m.failure
	}
	turn := m.finished
	m.calls[m.rank] = c
	if m.arrived++; m.arrived == len(m.calls) {
		if m.failure = m.compare(); m.failure == nil {
			m.work()
			m.arrived, m.finished = 0, turn+1
		}
		m.changed.Broadcast()
	}
	for m.finished == turn {
		if m.failure != nil {
			return m.failure
		}
		m.changed.Wait()
	}
	return nil
}

func (m *meeting) compare() error {
	first := m.calls[0]
	for rank, c := range m.calls {
		if c.name != first.name || c.length() != first.length() {
			return fmt.Errorf("worker 0 calls %s on %d values, but worker %d calls %s on %d", first.name, first.length(), rank, c.name, c.length())
		}
	}
	return nil
}

func (m *meeting) work() {
	first := m.calls[0]
	if first.gathered != nil {
		for _, to := range m.calls {
			for _, from := range m.calls {
				*to.gathered = append(*to.gathered, slices.Clone(from.bytes))
			}
		}
		return
	}
	for _, c := range m.calls[1:] {
		add(first.floats, c.floats)
		add(first.ints, c.ints)
	}
	for _, c := range m.calls[1:] {
		copy(c.floats, first.floats)
		copy(c.ints, first.ints)
		copy(c.bytes, first.bytes)
	}
}

func add[T float32 | int64](sums, terms []T) {
	for i, term := range terms {
		sums[i] += term
	}
}
