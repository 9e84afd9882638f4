package keras

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/format/hdf5"
	"github.com/argali-ml/argali/internal/operation"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/wiring"
)

const optimizerGroup = "optimizer/vars"

// shelf is a group of a weights file, which holds variables under their positions: 0, 1, 2.
type shelf struct {
	group, name string
	variables   []*Variable
	layer       Layer // nil for the optimizer
}

// shelvesOf returns where Keras keeps the variables of each layer in m. classes may name the class
// that a layer has in the file.
func shelvesOf(m *Model, classes map[Layer]string) []shelf {
	var shelves []shelf
	seen := map[Layer]bool{}
	var visit func(layer Layer, group string)
	visit = func(layer Layer, group string) {
		if seen[layer] {
			return
		}
		seen[layer] = true
		shelves = append(shelves, shelf{path.Join(group, "vars"), nameInFile(layer), internals.StoredVariables(layer), layer})
		for _, child := range storedChildren(layer, classes) {
			visit(child.Layer, path.Join(group, child.Key))
		}
	}
	visit(m, "")
	return shelves
}

// pythonClasses has the classes whose name in a config is not the one that Python knows them by.
var pythonClasses = map[string]string{"GroupQueryAttention": "GroupedQueryAttention"}

// storedChildren returns the layers inside a layer in the order in which Keras saves them, which
// decides where a shared one is kept.
func storedChildren(layer Layer, classes map[Layer]string) []wiring.Child[Layer] {
	m, isModel := layer.(*Model)
	if !isModel {
		attribute := func(c wiring.Child[Layer]) string {
			name, _, _ := strings.Cut(c.Key, "/")
			if strings.HasPrefix(name, "_") {
				return "~" + name
			}
			return name
		}
		return slices.SortedStableFunc(slices.Values(internals.Children(layer)), func(a, b wiring.Child[Layer]) int {
			return cmp.Compare(attribute(a), attribute(b))
		})
	}
	var children []wiring.Child[Layer]
	counts := map[string]int{}
	for _, inner := range m.net.layers {
		_, isOp := inner.(*operation.Layer)
		if _, isInput := inner.(*inputLayer); isOp || isInput && m.sequential {
			continue
		}
		class := cmp.Or(classes[inner], classOf(inner))
		stem := wiring.SnakeCase(cmp.Or(pythonClasses[class], class))
		key := stem
		if counts[stem] > 0 {
			key += "_" + strconv.Itoa(counts[stem])
		}
		counts[stem]++
		children = append(children, wiring.Child[Layer]{Key: "layers/" + key, Layer: inner})
	}
	return children
}

// savedShelves returns those of m's layers and of its optimizer. It needs m.mutex.
func (m *Model) savedShelves() ([]shelf, error) {
	shelves := shelvesOf(m, nil)
	if m.compiled == nil {
		return shelves, nil
	}
	variables, err := m.compiled.optimizer.Variables(TrainableWeightsOf(m))
	return append(shelves, shelf{optimizerGroup, m.optimizerName(), variables, nil}), err
}

// weightTree returns the weights file of m, whose arrays share the variables' memory. It needs m.mutex.
func (m *Model) weightTree() (*hdf5.Group, error) {
	if err := m.checkAdapted(); err != nil {
		return nil, err
	}
	shelves, err := m.savedShelves()
	if err != nil {
		return nil, err
	}
	root := &hdf5.Group{}
	for _, s := range shelves {
		group := root.Create(s.group)
		group.Attributes = map[string]string{"name": s.name}
		s.addKept(root)
		for i, v := range s.variables {
			array, err := internals.Storage(v)
			if err != nil {
				return nil, err
			}
			group.Set(strconv.Itoa(i), datasetOf(array))
		}
	}
	return root, nil
}

func (m *Model) optimizerName() string {
	envelope, _ := m.compiled.optimizer.Config() // an optimizer that is not registered has no name
	return envelope.At("config", "name").Text
}

// weightLoad matches the arrays of a file to variables. Nothing changes before commit.
type weightLoad struct {
	root     *hdf5.Group
	sources  map[*Variable]*hdf5.Dataset
	claimed  map[*hdf5.Dataset]bool
	problems []error
	// commits restore the vocabularies.
	commits []func()
}

// matchWeights matches the variables of m's layers.
func matchWeights(m *Model, root *hdf5.Group, a *archive, classes map[Layer]string) *weightLoad {
	l := &weightLoad{root: root, sources: map[*Variable]*hdf5.Dataset{}, claimed: map[*hdf5.Dataset]bool{}}
	shelves := shelvesOf(m, classes)
	for _, s := range shelves {
		l.match(s)
	}
	l.matchKept(shelves, a)
	var extra codec.Problems
	l.findExtra(root, nil, true, &extra)
	l.problems = append(l.problems, problemsOf(extra.Err())...)
	return l
}

func (l *weightLoad) match(s shelf) {
	group := cmp.Or(l.root.Group(s.group), &hdf5.Group{})
	for i, v := range s.variables {
		place, d := path.Join(s.group, strconv.Itoa(i)), group.Datasets[strconv.Itoa(i)]
		if d == nil {
			l.problems = append(l.problems, fmt.Errorf("%s is missing: the file has no %s", v.Path(), place))
			continue
		}
		l.sources[v], l.claimed[d] = d, true
		if !datasetFits(d, v) {
			l.problems = append(l.problems, fmt.Errorf("%s is %v%v, but %s in the file is %v%v",
				v.Path(), v.DType(), prim.Shape(v.Shape()), place, d.Type, prim.Shape(d.Shape)))
		}
	}
}

// findExtra reports the arrays of layers that no variable has claimed. Beside its layers, a model
// keeps the state of its optimizer and metrics, and may be one that was compiled before it was nested.
func (l *weightLoad) findExtra(group *hdf5.Group, place []string, isModel bool, extra *codec.Problems) {
	for _, name := range codec.Until(extra, slices.Sorted(maps.Keys(group.Datasets))) {
		if d := group.Datasets[name]; !l.claimed[d] {
			extra.Add(fmt.Errorf("%.400s in the file, %v%v, belongs to no variable of the model",
				strings.Join(append(place, name), "/"), d.Type, prim.Shape(d.Shape)))
		}
	}
	for _, name := range codec.Until(extra, slices.Sorted(maps.Keys(group.Groups))) {
		if inner := group.Groups[name]; !isModel || !slices.Contains(trainingGroups, name) {
			place = append(place, name)
			l.findExtra(inner, place, inner.Groups["layers"] != nil, extra)
			place = place[:len(place)-1]
		}
	}
}

var trainingGroups = []string{"optimizer", "metrics", checkpointGroup}

// optimizerShelf returns the variables of m's optimizer if the file has as many: those for the
// trainable weights or, before the first step, those of an optimizer that Keras has not built yet.
func (l *weightLoad) optimizerShelf(m *Model) (s shelf, fits bool, err error) {
	stored := len(cmp.Or(l.root.Group(optimizerGroup), &hdf5.Group{}).Datasets)
	choices := [][]*Variable{nil, TrainableWeightsOf(m)}
	if steps, err := m.compiled.optimizer.Iterations(); err != nil {
		return s, false, err
	} else if steps > 0 {
		choices = choices[1:]
	}
	for _, weights := range choices {
		variables, err := m.compiled.optimizer.Variables(weights)
		if s = (shelf{group: optimizerGroup, variables: variables}); err != nil || len(variables) == stored {
			return s, err == nil, err
		}
	}
	return s, false, nil
}

// matchOptimizer matches the state of the optimizer that the file itself has compiled m with.
func (l *weightLoad) matchOptimizer(m *Model, file string, fromKeras bool) {
	s, fits, err := l.optimizerShelf(m)
	stored := len(cmp.Or(l.root.Group(optimizerGroup), &hdf5.Group{}).Datasets)
	switch {
	case err != nil:
		l.problems = append(l.problems, err)
	case fits:
		l.match(s)
	case !fromKeras:
		l.problems = append(l.problems, fmt.Errorf("the optimizer has %d variables, but the file has %d for it", len(s.variables), stored))
	case stored > 0:
		// Keras writes such a file when layers are frozen or thawed after a step, and loads it so too.
		slog.Warn("the optimizer starts afresh, since its saved state is for other trainable weights",
			"file", file, "variables", len(s.variables), "saved", stored)
	}
}

// commit copies the arrays, unless anything failed to match.
func (l *weightLoad) commit() error {
	if len(l.problems) > 0 {
		return errors.Join(l.problems...)
	}
	for v, d := range l.sources {
		copyDataset(internals.Overwrite(v), d)
	}
	for _, commit := range l.commits {
		commit()
	}
	return nil
}
