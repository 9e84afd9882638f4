package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/wiring"
)

// Argument is something that a layer is applied to: a [Tensor], [Tensors], [Named] tensors or a [Flag].
type Argument interface{ addTo(*arguments) }

type named wiring.Named[Tensor]

// Named passes tensors by name, such as an RNN's "initial_state". Every layer takes a "mask", which
// replaces that of its input. Zero tensors make it as if the argument was not given.
func Named(name string, tensors ...Tensor) Argument {
	if !slices.ContainsFunc(tensors, func(t Tensor) bool { return !t.IsZero() }) {
		return Tensors{}
	}
	return named{Name: name, Tensors: slices.Clone(tensors)}
}

// Flag passes a switch by name, such as an attention layer's "use_causal_mask".
func Flag(name string, on bool) Argument { return named{Name: name, Flag: on} }

const maskArgument = "mask"

type arguments struct {
	inputs []Tensor
	named  []wiring.Named[Tensor]
}

func (t Tensor) addTo(a *arguments) { a.inputs = append(a.inputs, t) }

func (t Tensors) addTo(a *arguments) { a.inputs = append(a.inputs, t...) }

func (n named) addTo(a *arguments) { a.named = append(a.named, wiring.Named[Tensor](n)) }

// gather sorts the arguments, and returns the first mistake among them.
func gather(args []Argument) (arguments, error) {
	var a arguments
	for _, arg := range args {
		if arg == nil {
			return a, errors.New("an argument is nil")
		}
		arg.addTo(&a)
	}
	if len(a.inputs) == 0 {
		return a, errors.New("needs an input")
	}
	for _, t := range a.inputs {
		if err := t.single(); err != nil {
			return a, err
		}
	}
	for i, n := range a.named {
		if a.find(n.Name) != i {
			return a, fmt.Errorf("argument %q is given twice", n.Name)
		}
		for _, t := range n.Tensors {
			if err := t.single(); err != nil && !t.IsZero() {
				return a, err
			}
		}
	}
	return a, nil
}

func (a arguments) find(name string) int {
	return slices.IndexFunc(a.named, func(n wiring.Named[Tensor]) bool { return n.Name == name })
}

// mapTensors returns the arguments with each tensor but the zero ones replaced.
func (a arguments) mapTensors(replace func(Tensor) Tensor) arguments {
	each := func(tensors []Tensor) []Tensor {
		tensors = slices.Clone(tensors)
		for i, t := range tensors {
			if !t.IsZero() {
				tensors[i] = replace(t)
			}
		}
		return tensors
	}
	mapped := arguments{each(a.inputs), slices.Clone(a.named)}
	for i, n := range mapped.named {
		mapped.named[i].Tensors = each(n.Tensors)
	}
	return mapped
}
