package conformance

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
)

var graphCount = flag.Uint64("graphs", 12, "how many random graphs to run, each of several networks")

// network is a random stack of layers on images of rank 4.
type network struct {
	*trial
	weights nodes
	earlier nodes
}

func (n *network) weight(shape ...int) node {
	n.weights = append(n.weights, n.floats(shape...))
	return n.weights[len(n.weights)-1]
}

func (n *network) layer(x node) node {
	shape := x.Type.Shape
	channels, width := shape[3], 1+n.IntN(5)
	size, stride := 1+n.IntN(3), pick(n.trial, 1, 1, 2)
	window := prim.Window{Size: []int{size, 2}, Strides: []int{stride, 1}, Dilations: []int{1, 1}, Same: true}
	activate := func(y node) node {
		return apply(pick(n.trial, prim.Relu, prim.Relu, prim.Tanh, prim.Sigmoid), apply(prim.Add, y, n.weight(width)))
	}
	switch n.IntN(12) {
	case 0, 1:
		return activate(apply(prim.Conv{Window: window, Groups: 1}, x, n.weight(size, 2, channels, width)))
	case 2:
		return activate(apply(prim.MatMul{}, x, n.weight(channels, width)))
	case 3:
		return apply(prim.MaxPool{Window: window}, apply(prim.Add, x, n.weight(shape...)))
	case 4: // normalization, with a moving average
		mean := func(y node) node {
			return apply(prim.Div, apply(prim.Reduce{Func: prim.Add, Axes: []int{0, 1, 2}}, y), constant(float32(shape.Size()/channels)))
		}
		centered, moving := apply(prim.Sub, x, mean(x)), n.floats(1, 1, 1, channels)
		n.keep(moving, apply(prim.Add, apply(prim.Mul, moving, constant[float32](0.9)), mean(x)))
		return apply(prim.Div, centered, apply(prim.Sqrt, apply(prim.Add, mean(apply(prim.Mul, centered, centered)), constant[float32](0.5))))
	case 5: // attention
		return apply(prim.MatMul{}, apply(prim.Softmax{}, apply(prim.MatMul{TransposeB: true}, x, x)), x)
	case 6: // dropout
		noise := apply(prim.Random{Shape: shape, Stream: n.Uint64(), PerRow: true}, given[int64](n.trial, 1, 2, 3, 4))
		return apply(prim.Select, apply(prim.Less, noise, constant[float32](0.7)), x, constant[float32](0))
	case 7: // an embedding
		return apply(prim.Mul, x, apply(prim.Gather{}, n.weight(6, channels), n.below(6, prim.Int32, shape[:3]...)))
	case 8:
		return apply(prim.Transpose{Axes: n.Perm(4)}, x)
	case 9:
		margins, ranges := make([]prim.Margin, 4), slices.Repeat([]prim.Range{prim.Whole}, 4)
		axis := n.IntN(4)
		margins[axis], ranges[axis] = prim.Margin{After: 1}, prim.Range{Start: 1, Stop: prim.End, Step: 1}
		return apply(prim.Slice{Ranges: ranges}, apply(prim.Pad{Margins: margins}, x))
	case 10: // a recurrence along the first axis
		gain := n.weight(channels, channels)
		_, stacked := scan(nodes{n.weight(shape[1:]...)}, nodes{x}, n.IntN(2) == 0, func(carries, elements nodes) (_, _ nodes) {
			state := nodes{apply(prim.Tanh, apply(prim.Sub, elements[0], apply(prim.MatMul{}, carries[0], gain)))}
			return state, state
		})
		return stacked[0]
	}
	skip := n.earlier[slices.IndexFunc(n.earlier, func(y node) bool { return y.Type.Equal(x.Type) })]
	return apply(pick[prim.Op](n.trial, prim.Add, prim.Concat{Axis: 3}), skip, x)
}

// addTrainingStep adds a network's loss and predictions, and a step of descent with momentum.
func (r *trial) addTrainingStep() {
	n := &network{trial: r}
	x := apply(prim.Mul, r.floats(1+r.IntN(3), 1+r.IntN(5), 1+r.IntN(4), 1+r.IntN(3)), n.weight())
	for range 2 + r.IntN(5) {
		n.earlier = append(n.earlier, x)
		x = n.layer(x)
	}
	labels := apply(prim.CheckRange{Limit: 3, What: "label"}, r.below(3, prim.Int32, x.Type.Shape[0], 1))
	rows := apply(prim.Reshape{Shape: prim.Shape{x.Type.Shape[0], prim.Unknown}}, x)
	logs := apply(prim.Softmax{Log: true}, apply(prim.MatMul{}, rows, n.weight(rows.Type.Shape[1], 3)))
	loss := apply(prim.Neg, total(apply(prim.Mul, logs, apply(prim.Cast{To: prim.Float32}, apply(prim.Equal, labels, apply(prim.Iota{Length: 3}))))))
	r.want(loss, logs)
	for i, gradient := range kit.Must(graph.Gradients(loss, n.weights)) {
		weight := n.weights[i]
		velocity := r.floats(weight.Type.Shape...)
		next := apply(prim.Add, apply(prim.Mul, velocity, constant[float32](0.5)), gradient)
		r.keep(velocity, next)
		r.keep(weight, apply(prim.Sub, weight, apply(prim.Mul, next, constant[float32](0.02))))
	}
}

func randomGraphs(t *testing.T, device function.Device) {
	t.Helper()
	for seed := range *graphCount {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := newTrial(t, device, 100+seed)
			for range 1 + seed%4 {
				r.addTrainingStep()
			}
			r.check(graphTolerance)
		})
	}
}
