package feed

import (
	"slices"

	"github.com/argali-ml/argali/internal/enginedoor"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/keras"
)

var internals = enginedoor.Open()

// Origin is the application of a layer, or the input, that gives a tensor.
type Origin = wiring.Node[keras.Layer, keras.Tensor]

// OriginOf returns the origin of a tensor of a model's wiring.
func OriginOf(t keras.Tensor) *Origin {
	n, _ := internals.Origin(t)
	return n
}

// Walk visits each origin that outputs depend on once, with a tensor that it gives.
func Walk(outputs keras.Tensors, visit func(keras.Tensor, *Origin)) {
	seen := map[*Origin]bool{nil: true}
	for pending := slices.Clone(outputs); len(pending) > 0; pending = pending[1:] {
		if n := OriginOf(pending[0]); !seen[n] {
			seen[n] = true
			visit(pending[0], n)
			pending = append(pending, n.Operands()...)
		}
	}
}
