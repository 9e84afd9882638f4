package product

import (
	"fmt"
	"testing"

	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/prim"
)

// measure reports the speed of an example of so many multiplications, on the threads that -cpu gives.
func measure(b *testing.B, name string, e example, multiplications int) {
	b.Helper()
	b.Run(name, func(b *testing.B) {
		run := e.ready(b, parallel.NewPool(0))
		run()
		b.ResetTimer()
		for range b.N {
			run()
		}
		b.ReportMetric(2*float64(multiplications)*float64(b.N)/b.Elapsed().Seconds()/1e9, "GFLOP/s")
	})
}

// BenchmarkMatMul names a product batch x rows x depth x columns, and runs it with its two gradients.
func BenchmarkMatMul(b *testing.B) {
	for _, s := range [][4]int{
		{1, 1024, 1024, 1024}, {1, 1000, 1000, 1000}, {1, 256, 256, 256}, {1, 64, 64, 64},
		{1, 1, 784, 512}, {1, 32, 784, 512}, {1, 128, 784, 512}, {1, 1, 4096, 4096}, {1, 8, 2048, 2048},
		{1, 32, 128, 512}, {1, 128, 512, 10}, {1, 128, 512, 1}, {1, 86528, 9, 32}, {1, 4096, 128, 512},
		{128, 128, 32, 128}, {512, 16, 16, 16},
	} {
		batch, m, k, n := prim.Shape{s[0]}, s[1], s[2], s[3]
		name, work := fmt.Sprintf("%dx%dx%dx%d", s[0], m, k, n), s[0]*m*k*n
		measure(b, name+"/forward", matMul(prim.MatMul{}, batch, sides{m, n, k}), work)
		measure(b, name+"/input", matMul(prim.MatMul{TransposeB: true}, batch, sides{m, k, n}), work)
		measure(b, name+"/weights", matMul(prim.MatMul{TransposeA: true}, batch, sides{k, n, m}), work)
	}
}

func BenchmarkConv(b *testing.B) {
	for _, l := range []layer{
		// Small networks.
		{128, 28, 1, 32, 3, 1, 1, false}, {128, 13, 32, 64, 3, 1, 1, false}, {1, 13, 32, 64, 3, 1, 1, false},
		{64, 32, 3, 32, 3, 1, 1, true}, {64, 32, 32, 32, 3, 1, 1, true}, {64, 8, 128, 128, 3, 1, 1, true},
		// ResNet.
		{8, 224, 3, 64, 7, 2, 1, true}, {1, 56, 64, 64, 3, 1, 1, true}, {8, 56, 64, 64, 3, 1, 1, true},
		{8, 56, 64, 256, 1, 1, 1, true}, {8, 56, 256, 512, 1, 2, 1, true}, {8, 56, 64, 128, 3, 2, 1, true},
		{8, 14, 256, 256, 3, 1, 1, true}, {1, 7, 512, 512, 3, 1, 1, true}, {8, 7, 512, 512, 3, 1, 1, true},
		{8, 28, 256, 256, 3, 1, 32, true},
		// MobileNet.
		{1, 112, 32, 32, 3, 1, 32, true}, {8, 112, 96, 96, 3, 2, 96, true}, {8, 14, 512, 512, 3, 1, 512, true},
		{8, 28, 240, 240, 5, 1, 240, true}, {8, 56, 144, 24, 1, 1, 1, true},
	} {
		passes := l.passes()
		name := fmt.Sprintf("batch%d_side%d_%dto%d_size%d_stride%d_groups%d", l.batch, l.side, l.channels, l.filters, l.size, l.stride, l.groups)
		for _, e := range passes {
			measure(b, name+"/"+e.op.Name(), e, passes[0].out.Size()*l.size*l.size*l.channels/l.groups)
		}
	}
}
