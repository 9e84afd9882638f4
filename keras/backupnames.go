package keras

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/argali-ml/argali/internal/optimize"
)

// This file names what a checkpoint holds. A name must be the same in each run of a program, which a
// variable's Path is not: it changes when another model is made around the layer. All here needs the
// model's mutex.

// eachLayer visits each layer once, with its path in the model. That of the model itself is "".
func (m *Model) eachLayer(visit func(layer Layer, path string)) {
	seen := map[Layer]bool{}
	var descend func(layer Layer, prefix string)
	descend = func(layer Layer, prefix string) {
		seen[layer] = true
		visit(layer, prefix)
		for _, child := range internals.Children(layer) {
			if !seen[child.Layer] {
				descend(child.Layer, path.Join(prefix, child.Key))
			}
		}
	}
	descend(m, "")
}

// numbered returns the variables' names, with a number after each that has come before.
func numbered(variables []*Variable) []string {
	names, counts := make([]string, len(variables)), map[string]int{}
	for i, v := range variables {
		names[i] = v.Name()
		if n := counts[v.Name()]; n > 0 {
			names[i] = fmt.Sprintf("%s_%d", v.Name(), n)
		}
		counts[v.Name()]++
	}
	return names
}

// frozenLayers returns the paths of those that are not trainable.
func (m *Model) frozenLayers() (frozen []string) {
	m.eachLayer(func(layer Layer, path string) {
		if internals.Frozen(layer) {
			frozen = append(frozen, path)
		}
	})
	return frozen
}

// namedWeights returns the layers' variables, transient ones too, and those that the step uses from outside.
func (b *backup) namedWeights() map[string]*Variable {
	named := map[string]*Variable{}
	b.fit.model.eachLayer(func(layer Layer, prefix string) {
		variables := slices.Concat(internals.OwnVariables(layer), internals.Transients(layer))
		for i, name := range numbered(variables) {
			named[path.Join(prefix, name)] = variables[i]
		}
	})
	for i, name := range numbered(b.outside) {
		named["step:"+name] = b.outside[i]
	}
	return named
}

// optimizers returns the compiled one, and then those of a custom step in the order of their first use.
func (m *Model) optimizers() []*optimize.State {
	return slices.Concat([]*optimize.State{m.compiled.optimizer}, m.runner.optimizers)
}

// optimized names, for each optimizer, the weights that it has slots for.
func (m *Model) optimized(weights map[string]*Variable) (all [][]string) {
	for _, state := range m.optimizers() {
		names := slices.Sorted(maps.Keys(weights))
		all = append(all, slices.DeleteFunc(names, func(name string) bool { return !state.Keeps(weights[name]) }))
	}
	return all
}

const optimizerPrefix = "optimizer:"

// namedSlots returns the optimizers' variables for the weights that optimized lists.
func (m *Model) namedSlots(weights map[string]*Variable, optimized [][]string) (map[string]*Variable, error) {
	named := map[string]*Variable{}
	for i, state := range m.optimizers() {
		trained := map[string]*Variable{}
		if i < len(optimized) {
			for _, name := range optimized[i] {
				trained[name] = weights[name]
			}
		}
		slots, err := state.Named(trained)
		if err != nil {
			return nil, err
		}
		prefix := optimizerPrefix
		if i > 0 {
			prefix += fmt.Sprintf("%d:", i)
		}
		for name, v := range slots {
			named[prefix+name] = v
		}
	}
	return named, nil
}

const metricPrefix = "metric:"

func (b *backup) namedSums() map[string]*Variable {
	named := map[string]*Variable{}
	for name, v := range b.fit.job.objective.Sums() {
		named[metricPrefix+name] = v
	}
	return named
}

// findOutside notes the variables of the traced step that belong to no layer of the model, no optimizer
// and no metric, such as those of a second model that a custom step trains.
func (b *backup) findOutside() error {
	m, used := b.fit.model, b.fit.job.trace.function.Variables()
	b.outside = nil
	own := b.namedWeights()
	all := map[string]*Variable{}
	for i, v := range used {
		all[fmt.Sprint(i)] = v
	}
	slots, err := m.namedSlots(all, m.optimized(all))
	known := map[*Variable]bool{}
	for _, named := range []map[string]*Variable{own, slots, b.namedSums()} {
		for _, v := range named {
			known[v] = true
		}
	}
	b.outside = slices.DeleteFunc(used, func(v *Variable) bool { return known[v] })
	return err
}

// copyTransients returns a function that puts back what evaluating changes in a model: the states of
// stateful layers, and the count that its random numbers depend on. It takes the mutex itself.
func (m *Model) copyTransients() (restore func() error, err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	inferences, values := m.runner.inferences, map[*Variable]*Array{}
	internals.Walk(m, func(layer Layer) {
		for _, v := range internals.Transients(layer) {
			if err == nil {
				values[v], err = v.Value()
			}
		}
	})
	return func() error {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		m.runner.inferences = inferences
		for v, value := range values {
			if err := v.SetValue(value); err != nil {
				return err
			}
		}
		return nil
	}, err
}
