package ops

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/operation"
	"github.com/argali-ml/argali/internal/prim"
)

// Einsum multiplies and sums as an equation in Einstein's notation says, as float32:
//
//	scores := ops.Einsum("bqd,bkd->bqk", query, key)
//
// A letter names an axis, and "..." any number of them. Axes that the result lacks are summed over.
// Without "->" the result has the letters that come once, in alphabetical order. An axis that is
// known to be of length 1 broadcasts. Operands are multiplied from left to right, a matrix product a pair.
func Einsum(equation string, operands ...Tensor) Tensor {
	form := operation.Form{Class: "Einsum", Config: []codec.Field{codec.F("subscripts", codec.Str(equation))}}
	return operation.Apply(form, operands, func(operands []Tensor) Tensor {
		terms, result, err := parseEquation(equation, promote(engine.Float32, operands...))
		if err == nil {
			err = dropBroadcastAxes(terms)
		}
		if err != nil {
			return engine.Errorf("Einsum %q: %w", equation, err)
		}
		product := terms[0]
		for i, next := range terms[1:] {
			needed := slices.Clone(result)
			for _, later := range terms[i+2:] {
				needed = append(needed, later.labels...)
			}
			product = contract(product.summed(slices.Concat(needed, next.labels)), next.summed(slices.Concat(needed, product.labels)), needed)
			if product.Err() != nil {
				return product.Tensor
			}
		}
		return product.summed(result).arranged(result)
	})
}

// labels name axes: by a letter or, for those of an ellipsis, by a negative number that counts from its end.
type labels []rune

func (l labels) within(other labels) labels {
	return slices.DeleteFunc(slices.Clone(l), func(r rune) bool { return !slices.Contains(other, r) })
}

func (l labels) without(other labels) labels {
	return slices.DeleteFunc(slices.Clone(l), func(r rune) bool { return slices.Contains(other, r) })
}

// term is a tensor whose axes have names.
type term struct {
	Tensor
	labels labels
}

func parseEquation(equation string, operands []Tensor) (terms []term, result labels, err error) {
	left, right, explicit := strings.Cut(strings.ReplaceAll(equation, " ", ""), "->")
	specs := strings.Split(left, ",")
	if len(specs) != len(operands) {
		return nil, nil, fmt.Errorf("names %d operands, but got %d", len(specs), len(operands))
	}
	var all labels
	elided := 0
	for i, spec := range specs {
		extra := max(0, operands[i].Rank()-len(strings.Replace(spec, "...", "", 1)))
		named, err := parseLabels(spec, extra)
		if err != nil {
			return nil, nil, err
		}
		if len(named) != operands[i].Rank() {
			return nil, nil, fmt.Errorf("%q does not name the axes of %v", spec, operands[i])
		}
		terms, all, elided = append(terms, term{operands[i], named}), append(all, named...), max(elided, extra)
	}
	if !explicit {
		right = "..."
		for _, label := range slices.Sorted(slices.Values(all)) {
			if label > 0 && len(all.within(labels{label})) == 1 {
				right += string(label)
			}
		}
	}
	if result, err = parseLabels(right, elided); err != nil {
		return nil, nil, err
	}
	for i, label := range result {
		if !slices.Contains(all, label) || slices.Contains(result[:i], label) {
			return nil, nil, fmt.Errorf("%q must come once in the result, and in some operand", label)
		}
	}
	return terms, result, nil
}

func parseLabels(spec string, elided int) (labels, error) {
	before, after, hasEllipsis := strings.Cut(spec, "...")
	if strings.ContainsFunc(before+after, func(r rune) bool { return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') }) {
		return nil, fmt.Errorf(`%q must be letters and at most one "..."`, spec)
	}
	named := labels(before)
	for i := -elided; hasEllipsis && i < 0; i++ {
		named = append(named, rune(i))
	}
	return append(named, labels(after)...), nil
}

// dropBroadcastAxes leaves each term with distinct labels, and each label with one length.
func dropBroadcastAxes(terms []term) error {
	lengths := map[rune]int{}
	for _, t := range terms {
		for axis, label := range t.labels {
			n, before := t.Dim(axis), lengths[label]
			if _, seen := lengths[label]; seen && n != 1 && before != 1 && n != before && min(n, before) >= 0 {
				return fmt.Errorf("axis %d of %v must have a length of %d, as in another operand", axis, t.Tensor, before)
			} else if n != 1 && (!seen || n >= 0 || before == 1) {
				lengths[label] = n
			}
		}
	}
	for i, t := range terms {
		for axis, label := range slices.Backward(t.labels) {
			if _, longer := lengths[label]; longer && t.Dim(axis) == 1 {
				t = term{Squeeze(t.Tensor, axis), slices.Delete(slices.Clone(t.labels), axis, axis+1)}
			} else if first := slices.Index(t.labels, label); first < axis {
				t = t.diagonal(first, axis)
			}
		}
		if terms[i] = t; t.Err() != nil {
			return t.Err()
		}
	}
	return nil
}

// diagonal keeps the elements whose places along two axes are equal, and removes the second.
func (t term) diagonal(first, second int) term {
	places := func(axis int) Tensor {
		return Reshape(Arange(t.Dim(axis)), prim.Shape(slices.Repeat([]int{1}, t.Rank())).With(axis, t.Dim(axis))...)
	}
	return term{Sum(Where(Equal(places(first), places(second)), t.Tensor, 0.0), second), slices.Delete(slices.Clone(t.labels), second, second+1)}
}

func (t term) axes(of labels) []int {
	axes := make([]int, len(of))
	for i, label := range of {
		axes[i] = slices.Index(t.labels, label)
	}
	return axes
}

func (t term) dims(of labels) prim.Shape {
	dims := t.axes(of)
	for i, axis := range dims {
		dims[i] = t.Dim(axis)
	}
	return dims
}

// summed adds along the axes that are not needed.
func (t term) summed(needed labels) term {
	if unneeded := t.labels.without(needed); len(unneeded) > 0 {
		return term{Sum(t.Tensor, t.axes(unneeded)...), t.labels.within(needed)}
	}
	return t
}

func (t term) arranged(order labels) Tensor { return Transpose(t.Tensor, t.axes(order)...) }

// copyCost estimates the elements that move if t is in none of the given orders.
func (t term) copyCost(orders ...labels) float64 {
	if slices.ContainsFunc(orders, func(order labels) bool { return slices.Equal(order, t.labels) }) {
		return 0
	}
	return guessSize(t.Shape())
}

func guessSize(dims []int) float64 {
	const typicalLength = 32
	size := 1.0
	for _, n := range dims {
		if n < 0 {
			n = typicalLength
		}
		size *= float64(n)
	}
	return size
}

// matrices views t as a stack of matrices, or of their transposes if that saves a copy.
func (t term) matrices(batch, rows, columns labels) (stack Tensor, transposed bool) {
	if !slices.Equal(t.labels, slices.Concat(batch, rows, columns)) && slices.Equal(t.labels, slices.Concat(batch, columns, rows)) {
		rows, columns, transposed = columns, rows, true
	}
	stack = t.arranged(slices.Concat(batch, rows, columns))
	return mergeAxes(mergeAxes(stack, len(batch), len(rows)), len(batch)+1, len(columns)), transposed
}

// mergeAxes makes one axis of count axes.
func mergeAxes(x Tensor, first, count int) Tensor {
	if x.Err() != nil || count == 1 {
		return x
	}
	shape := x.Shape()
	return Reshape(x, slices.Concat(shape[:first], []int{prim.Shape(shape[first : first+count]).Size()}, shape[first+count:])...)
}

// pairing is one way to make a matrix product of two terms.
type pairing struct {
	a, b                        term
	batch, rows, depth, columns labels
}

func (p pairing) result() labels { return slices.Concat(p.batch, p.rows, p.columns) }

func (p pairing) cost(wanted labels) float64 {
	cost := p.a.copyCost(slices.Concat(p.batch, p.rows, p.depth), slices.Concat(p.batch, p.depth, p.rows)) +
		p.b.copyCost(slices.Concat(p.batch, p.depth, p.columns), slices.Concat(p.batch, p.columns, p.depth))
	if !slices.Equal(p.result(), wanted) {
		cost += guessSize(p.shape())
	}
	return cost
}

func (p pairing) shape() []int {
	return slices.Concat(p.a.dims(p.batch), p.a.dims(p.rows), p.b.dims(p.columns))
}

// cheapestPairing tries either term on the left, and each term's order of the axes, and the result's.
func cheapestPairing(a, b term, wanted labels) pairing {
	var candidates []pairing
	for _, pair := range [][2]term{{a, b}, {b, a}} {
		a, b := pair[0], pair[1]
		for _, order := range []labels{a.labels, b.labels} {
			shared := order.within(a.labels).within(b.labels)
			depth := shared.without(wanted)
			candidates = append(candidates,
				pairing{a, b, shared.within(wanted), a.labels.without(shared), depth, b.labels.without(shared)},
				pairing{a, b, wanted.within(shared), wanted.without(b.labels), depth, wanted.without(a.labels)})
		}
	}
	return slices.MinFunc(candidates, func(p, q pairing) int { return cmp.Compare(p.cost(wanted), q.cost(wanted)) })
}

// contract multiplies two terms, and sums along the axes that they share and that are not needed.
func contract(a, b term, needed labels) term {
	var wanted labels
	for _, label := range needed.within(slices.Concat(a.labels, b.labels)) {
		if !slices.Contains(wanted, label) {
			wanted = append(wanted, label)
		}
	}
	p := cheapestPairing(a, b, wanted)
	right, transposeB := p.b.matrices(p.batch, p.depth, p.columns)
	left, transposeA := p.a.matrices(p.batch, p.rows, p.depth)
	if len(p.batch) == 0 && len(p.rows) > 0 && !transposeA {
		// One matrix on the right takes any number of leading axes, so that a bias can fuse with the product.
		left = mergeAxes(p.a.arranged(slices.Concat(p.rows, p.depth)), len(p.rows), len(p.depth))
	}
	product := apply(prim.MatMul{TransposeA: transposeA, TransposeB: transposeB}, left, right)
	return term{Reshape(product, p.shape()...), p.result()}
}
