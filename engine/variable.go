package engine

import (
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/residence"
)

// Variable is an array that lasts from step to step: a weight, or the state of an optimizer or a metric.
type Variable struct {
	weight Weight
	owner  *Base // nil outside a layer
	// value is the host's copy, which ledger knows to be out of date while a GPU trains. Read it through storage.
	value  *prim.Array
	ledger residence.Ledger

	path string
	// The first value is drawn from seed and seedPath, the path in the model that gave the seed.
	seed       int64
	seedPath   string
	seedChosen bool
	// drawing lets models that share the variable first use it at the same time.
	drawing sync.Mutex
}

// maxWeightElements keeps a mistyped size from exhausting memory, which Go cannot recover from.
const maxWeightElements = math.MaxInt32

func newVariable(w Weight, owner *Base) (*Variable, error) {
	w.Shape = slices.Clone(w.Shape)
	v := &Variable{weight: w, owner: owner, path: w.Name, seedPath: w.Name}
	switch shape := prim.Shape(w.Shape); {
	case slices.ContainsFunc(shape, func(n int) bool { return n < 0 }):
		return v, fmt.Errorf("weight %q would have shape %v, but all of its dimensions must be known", w.Name, shape)
	case checkDimensions(shape) != nil || shape.Size() > maxWeightElements:
		return v, fmt.Errorf("weight %q of shape %v has more than %d elements", w.Name, shape, maxWeightElements)
	case w.DType > String:
		return v, fmt.Errorf("weight %q cannot be %v; keep it as int32 or int64", w.Name, w.DType)
	case w.DType != Float32 && v.learns():
		return v, fmt.Errorf("weight %q is %v, so it cannot be trainable", w.Name, w.DType)
	case w.DType != Float32 && w.Initializer != nil:
		return v, fmt.Errorf("weight %q is %v, but initializers draw float32", w.Name, w.DType)
	}
	return v, nil
}

// Name returns the name that the variable was declared with, such as "kernel".
func (v *Variable) Name() string {
	if v == nil {
		return ""
	}
	return v.weight.Name
}

// Path returns the variable's place in the model that was last made around it, such as "dense/kernel".
func (v *Variable) Path() string {
	if v == nil {
		return ""
	}
	return v.path
}

// Shape returns the dimensions.
func (v *Variable) Shape() []int {
	if v == nil {
		return nil
	}
	return slices.Clone(v.weight.Shape)
}

// DType returns the type of the elements.
func (v *Variable) DType() DType {
	if v == nil {
		return Float32
	}
	return v.weight.DType
}

// Trainable reports whether optimizers update the variable: it is declared so, and its layer is not frozen.
func (v *Variable) Trainable() bool {
	return v != nil && v.learns() && (v.owner == nil || !v.owner.frozen)
}

func (v *Variable) learns() bool {
	return !v.weight.Transient && (v.weight.Trainable == nil || *v.weight.Trainable)
}

func (v *Variable) typ() prim.Type { return prim.Type{DType: v.weight.DType, Shape: v.weight.Shape} }

// Value returns a copy of the variable's elements.
func (v *Variable) Value() (*Array, error) {
	if v == nil {
		return nil, errors.New("a nil variable has no value")
	}
	storage, err := v.storage()
	if err != nil {
		return nil, err
	}
	return (*Array)(storage.Clone()), nil
}

// SetValue copies a, which must have the variable's dtype and shape, into the variable.
func (v *Variable) SetValue(a *Array) error {
	switch {
	case v == nil:
		return errors.New("a nil variable cannot be set")
	case a.raw().Missing():
		return errors.New(v.path + ": the new value is nil, or NewArray did not make it")
	case !a.raw().Type().Equal(v.typ()):
		return fmt.Errorf("%s is %v, but the new value is %v", v.path, v.typ(), a)
	}
	v.overwrite().CopyFrom(a.raw())
	return nil
}

// overwrite returns the variable's memory for the caller to fill whole. It draws and fetches nothing.
func (v *Variable) overwrite() *prim.Array {
	if v.value == nil {
		v.value = prim.NewArray(v.weight.DType, v.weight.Shape)
	}
	v.ledger.HostWrote()
	return v.value
}

// storage returns the variable's memory with the newest value in it, which may have to come from a GPU.
func (v *Variable) storage() (*prim.Array, error) {
	home, err := v.home()
	if err != nil {
		return nil, err
	}
	if err := v.ledger.Fetch(home); err != nil {
		return nil, fmt.Errorf("reading %s: %w", v.path, err)
	}
	return home, nil
}

// home returns the host's memory, which never moves. The first value is drawn only now, so that
// loading a model draws nothing and a seed can be set after the model is built.
func (v *Variable) home() (*prim.Array, error) {
	v.drawing.Lock()
	defer v.drawing.Unlock()
	if v.value != nil {
		return v.value, nil
	}
	value := prim.NewArray(v.weight.DType, v.weight.Shape)
	if err := guard.Run(func() error { return v.draw(value) }); err != nil {
		return nil, fmt.Errorf("initializing %s: %w", v.path, err)
	}
	v.value = value
	return value, nil
}

func (v *Variable) draw(into *prim.Array) error {
	if v.weight.Initializer == nil && !v.learns() {
		return nil
	}
	d := &Draw{Shape: v.Shape(), Values: into.Floats(), Rand: rand.New(rand.NewPCG(uint64(v.seed), hashOf(v.seedPath)))}
	if v.weight.Initializer != nil {
		return v.weight.Initializer.Initialize(d)
	}
	in, out := d.Fans()
	limit := math.Sqrt(6 / float64(max(1, in+out)))
	for i := range d.Values {
		d.Values[i] = float32(limit * (2*d.Rand.Float64() - 1))
	}
	return nil
}

func hashOf(text string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(text))
	return h.Sum64()
}
