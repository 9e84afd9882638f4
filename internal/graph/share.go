package graph

import "github.com/argali-ml/argali/internal/prim"

// The ops of this file are the only ones whose results depend on how a batch is divided.

// ShareMean gives each row the mean of the rows that the same replica holds. It is its own gradient.
type ShareMean struct{}

func (ShareMean) Name() string { return "ShareMean" }

func (ShareMean) Infer(in []prim.Type) (prim.Type, error) { return in[0], nil }

// shareNormGradient of x, gamma, the moments and the gradient of a prim.BatchNorm's result gives those of x,
// gamma and beta. It stands for them until a replica's rows are known, since in a graph that is to be
// partitioned a prim.BatchNorm normalizes those alone, and gives the replicas' mean of the moments.
type shareNormGradient struct{ prim.BatchNorm }

func (shareNormGradient) Name() string { return "BatchNormGradient" }

func (shareNormGradient) Results(in []prim.Type) []prim.Type { return []prim.Type{in[0], in[1], in[1]} }

// meanOfRows is ShareMean for an interpreter, which has all the rows. out holds zeros.
func meanOfRows(out, x *prim.Array) {
	rows, width := x.Shape()[0], x.Shape()[1:].Size()
	means := out.Floats()
	for i, value := range x.Floats() {
		means[i%width] += value / float32(rows)
	}
	for i := width; i < len(means); i++ {
		means[i] = means[i-width]
	}
}
