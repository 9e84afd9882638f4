package debugger

import (
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
)

func isNaN(v float32) bool { return math.IsNaN(float64(v)) }

func isInf(v float32) bool { return math.IsInf(float64(v), 0) }

func nonFinite(v float32) bool { return isNaN(v) || isInf(v) }

func allFinite(a *prim.Array) bool {
	return a.DType() != prim.Float32 || !slices.ContainsFunc(a.Floats(), nonFinite)
}

func (t traced) blameOrZeros() *prim.Array {
	if t.blame == nil {
		return prim.NewArray(prim.Float32, t.value.Shape())
	}
	return t.blame
}

func (t traced) numbers() []float32 {
	if t.blame == nil {
		return nil
	}
	return t.blame.Floats()
}

// note records a cause, first met at one element of an array, and returns its number.
func (r *replay) note(cause Finding, a *prim.Array, at int) float32 {
	cause.Value = a.Float64(at)
	for axis, stride := range a.Shape().Strides() {
		cause.element = append(cause.element, at/stride%a.Shape()[axis])
	}
	r.causes = append(r.causes, cause)
	return float32(len(r.causes))
}

// source returns a column or a variable, which is to blame for whatever it holds. Its NaNs and its
// infinities are two causes, since the first may only stand for missing values.
func (r *replay) source(stage Stage, name string, a *prim.Array) traced {
	t := traced{value: a}
	if allFinite(a) {
		return t
	}
	t.blame = t.blameOrZeros()
	own := map[bool]float32{} // by whether the value is a NaN
	for i, v := range a.Floats() {
		if nan := isNaN(v); nonFinite(v) {
			if own[nan] == 0 {
				own[nan] = r.note(Finding{Stage: stage, Name: name}, a, i)
			}
			t.blame.Floats()[i] = own[nan]
		}
	}
	return t
}

// suspect is a cause that may explain a result. The zero value is none.
type suspect struct {
	number float32
	rank   int
}

// suspect ranks the cause of an operand's element. Masks are made of -Inf, mostly of a constant one,
// so that is the least likely to be what went wrong.
func (r *replay) suspect(number, value float32) suspect {
	switch {
	case number == 0:
		return suspect{}
	case isNaN(value):
		return suspect{number, 4}
	case r.causes[int(number)-1].constant:
		return suspect{number, 1}
	case value < 0:
		return suspect{number, 2}
	}
	return suspect{number, 3}
}

// or returns the likelier suspect, and of equals the earlier.
func (s suspect) or(other suspect) suspect {
	if other.rank > s.rank || other.rank == s.rank && other.number < s.number {
		return other
	}
	return s
}

// apply computes a primitive. An element of the result that is not finite keeps the cause of the
// operands that it comes from. If they have none, the op is a new cause.
func (r *replay) apply(op *graph.Op, operands []traced, typ prim.Type, turn int) (traced, error) {
	values, constant := make([]*prim.Array, len(operands)), true
	for i, operand := range operands {
		values[i], constant = operand.value, constant && operand.constant
	}
	value, err := graph.Evaluate(op.Prim, values, typ)
	if err != nil || constant || allFinite(value) {
		return traced{value: value, constant: constant}, err
	}
	if _, elementwise := op.Prim.(prim.Func); elementwise {
		if operands, err = broadcast(operands, typ.Shape); err != nil {
			return traced{}, err
		}
	}
	blame, err := r.inherit(op.Prim, operands, typ)
	if err != nil {
		return traced{}, err
	}
	numbers, own := blame.Floats(), map[bool]float32{} // by whether the value is a NaN
	for i, v := range value.Floats() {
		switch nan := isNaN(v); {
		case !nonFinite(v):
			numbers[i] = 0
		case numbers[i] == 0 || nan && r.causes[int(numbers[i])-1].isConstantInfinity():
			if own[nan] == 0 {
				own[nan] = r.note(causeAt(op, operands, i, nan, turn), value, i)
			}
			numbers[i] = own[nan]
		}
	}
	return traced{value: value, blame: blame}, nil
}

func (f *Finding) isConstantInfinity() bool { return f.constant && !math.IsNaN(f.Value) }

// causeAt describes an op as the cause of one element of its result.
func causeAt(op *graph.Op, operands []traced, at int, nan bool, turn int) Finding {
	cause := Finding{Stage: Forward, Name: op.Scope, Op: op.Prim.Name(), turn: turn}
	switch {
	case op.GradientOf != nil:
		cause.Stage, cause.gradientOf = Backward, op.GradientOf.Name()
	case op.Scope == graph.OptimizerScope:
		cause.Stage, cause.Name = Optimizer, ""
	}
	alike := isInf
	if nan {
		alike = isNaN
	}
	_, elementwise := op.Prim.(prim.Func)
	for _, operand := range operands {
		if elementwise {
			cause.operands = append(cause.operands, operand.value.Float64(at))
		}
		if operand.constant && operand.value.DType() == prim.Float32 && slices.ContainsFunc(operand.value.Floats(), alike) {
			cause.constant = true
		}
	}
	return cause
}

func broadcast(operands []traced, shape prim.Shape) (wide []traced, err error) {
	for _, operand := range operands {
		wide = append(wide, operand.view(func(a *prim.Array) *prim.Array {
			if err == nil && a.Size() != shape.Size() {
				a, err = graph.Evaluate(prim.Broadcast{Shape: shape}, []*prim.Array{a}, prim.Type{DType: a.DType(), Shape: shape})
			}
			return a
		}))
	}
	return wide, err
}

// inherit returns the causes that reach each element of a result from the operands. That is exact for
// ops that move elements or work on each alone; any other may take each element from any.
func (r *replay) inherit(op prim.Op, operands []traced, typ prim.Type) (*prim.Array, error) {
	if moves(op) {
		blames := make([]*prim.Array, len(operands))
		for i, operand := range operands {
			if blames[i] = operand.value; operand.value.DType() == prim.Float32 {
				blames[i] = operand.blameOrZeros()
			}
		}
		return graph.Evaluate(op, blames, typ)
	}
	f, elementwise := op.(prim.Func)
	if elementwise && f == prim.Gate {
		operands = operands[1:] // the first only chooses
	}
	suspects := make([]suspect, 1)
	if elementwise {
		suspects = make([]suspect, typ.Shape.Size())
	}
	for _, operand := range operands {
		for i, number := range operand.numbers() {
			at := i % len(suspects)
			suspects[at] = suspects[at].or(r.suspect(number, operand.value.Floats()[i]))
		}
	}
	blame := prim.NewArray(prim.Float32, typ.Shape)
	for i := range blame.Floats() {
		blame.Floats()[i] = suspects[i%len(suspects)].number
	}
	return blame, nil
}

// moves reports whether each element of an op's result is a copy of an operand's, or 0.
func moves(op prim.Op) bool {
	switch op := op.(type) {
	case prim.Reshape, prim.Broadcast, prim.Transpose, prim.Slice, prim.Pad, prim.Concat, prim.Gather,
		prim.StopGradient, prim.Cast:
		return true
	case prim.Func:
		return op == prim.Select
	}
	return false
}
