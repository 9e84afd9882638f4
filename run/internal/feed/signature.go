// Package feed brings the columns of files into the form that a model takes.
package feed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/keras"
)

// The columns that stand for the only input and the only target, and that weigh the rows.
const (
	OnlyInput    = "x"
	OnlyTarget   = "y"
	SampleWeight = "sample_weight"
)

// Port is an input or an output of a model.
type Port struct {
	Name   string
	Tensor keras.Tensor
}

// size returns the number of values in a row, or 0 if that varies.
func (p Port) size() int {
	size := 1
	for _, n := range p.Tensor.Shape()[1:] {
		size *= max(n, 0)
	}
	return size
}

// Signature is what a model takes and gives.
type Signature struct {
	Inputs, Outputs []Port
	// Targets has an entry for each output, once there is a model.
	Targets []keras.Target
	// Chosen is the column that the user has named as the target, if any.
	Chosen string
	Notes

	// logits says for each output whether its scores are yet to become probabilities.
	logits []bool
}

// Notes are what a model keeps of how its training rows were read, so that others are read alike.
type Notes struct {
	// Labels names the classes of the only output where its targets are numbers or bools, not text.
	Labels []string `json:"labels,omitempty"`
	// Numbered is set where the only output has such classes, but their number was not known before training.
	Numbered bool `json:"numbered,omitempty"`
	// Columns are those that make up the only input, in order.
	Columns []string          `json:"columns,omitempty"`
	Missing []string          `json:"missing,omitzero"`
	Strip   map[string]string `json:"strip,omitempty"`
	Padding Paddings          `json:"padding,omitempty"`
	Image   Framing           `json:"image,omitzero"`
}

// Paddings say by column how rows of different lengths are made equal.
type Paddings map[string]struct {
	Shape []int   `unknown:"true" min:"1" json:"shape"`
	Value float64 `json:"value"`
	Text  string  `json:"text"`
}

// Batch returns the rows in batches, which are padded if there are any paddings.
func (p Paddings) Batch(rows data.Dataset[data.Example], size int) data.Dataset[data.Batch] {
	if len(p) == 0 {
		return rows.Batch(size)
	}
	var paddings []data.Padding
	for _, column := range slices.Sorted(maps.Keys(p)) {
		paddings = append(paddings, data.Padding{Column: column, Shape: p[column].Shape, Value: p[column].Value, Text: p[column].Text})
	}
	return rows.PaddedBatch(size, paddings...)
}

// Framing is how a picture is fitted to a model's input.
type Framing struct {
	Size          []int  `json:"size,omitempty"`
	Interpolation string `json:"interpolation,omitempty"`
	Crop          bool   `json:"crop,omitempty"`
	Pad           bool   `json:"pad,omitempty"`
}

// Describe takes the inputs, the outputs and the targets from a model.
func (s *Signature) Describe(model *keras.Model) {
	s.Inputs, s.Outputs, s.Targets = Ports(model.InputNames(), model.Inputs()), Ports(model.OutputNames(), model.Outputs()), model.Targets()
	s.logits = make([]bool, len(s.Outputs))
	for i := range s.logits {
		s.logits[i] = givesLogits(model, i)
	}
}

// Ports pairs names with tensors.
func Ports(names []string, tensors keras.Tensors) []Port {
	ports := make([]Port, len(names))
	for i, name := range names {
		ports[i] = Port{name, tensors[i]}
	}
	return ports
}

// ImageOptions returns how pictures are decoded for the model, and whether it takes any.
func (s *Signature) ImageOptions() (data.ImageOptions, bool) {
	o := data.ImageOptions{ImageSize: s.Image.Size, Interpolation: s.Image.Interpolation, CropToAspectRatio: s.Image.Crop, PadToAspectRatio: s.Image.Pad}
	if len(s.Inputs) != 1 || s.Inputs[0].Tensor.DType() == keras.String {
		return o, false
	}
	shape := s.Inputs[0].Tensor.Shape()[1:]
	if len(shape) == 2 {
		shape = append(shape, 1)
	}
	if len(shape) != 3 {
		return o, false
	}
	if shape[0] > 0 && shape[1] > 0 {
		o.ImageSize = shape[:2]
	}
	o.ColorMode = map[int]string{1: "grayscale", 3: "rgb", 4: "rgba"}[shape[2]]
	return o, o.ColorMode != ""
}

// IsWeight reports whether a column weighs the rows.
func IsWeight(name string) bool {
	return name == SampleWeight || strings.HasSuffix(name, "_"+SampleWeight)
}

// Names returns the names of columns.
func Names(columns []data.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

// Find returns the column's own spelling of a name, which may differ in letter case.
func Find(columns []data.Column, name string) (string, error) {
	names := Names(columns)
	if slices.Contains(names, name) {
		return name, nil
	}
	if at := slices.IndexFunc(names, func(own string) bool { return strings.EqualFold(own, name) }); at >= 0 {
		return names[at], nil
	}
	return "", fmt.Errorf("there is no column %q%s", name, codec.Suggest(name, names))
}

// ErrNoRows is the error for a source that is empty.
var ErrNoRows = errors.New("it has no rows")

// First returns the first element of a dataset.
func First[T any](ctx context.Context, d data.Dataset[T]) (first T, err error) {
	for element, err := range d.All(ctx) {
		return element, err
	}
	return first, ErrNoRows
}
