package cpu

import (
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/product"
	"github.com/argali-ml/argali/internal/prim"
)

func newProduct(w *parallel.Workspace, op prim.Op, in []*prim.Array, out *prim.Array) (Kernel, error) {
	run, err := product.New(w, op, in[0], in[1], out, product.Epilogue{})
	if err != nil {
		return nil, err
	}
	return func() error {
		run()
		return nil
	}, nil
}
