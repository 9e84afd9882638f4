package host_test

import (
	"context"
	"fmt"
	"log"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/ops/host"
	"github.com/argali-ml/argali/session"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func values[T engine.Element](x ops.Tensor) []T {
	s := must(session.New(session.NewGraph(), session.Config{}))
	return must(engine.Values[T](must(s.Run(context.Background(), session.RunOptions{}, x))[0]))
}

func ExampleBitcast() {
	fmt.Printf("%#x\n", values[uint32](host.Bitcast(ops.Vector(1.0, -2), engine.Uint32)))
	// Output: [0x3f800000 0xc0000000]
}

// Two sets less two others. The second result is shorter, and so is padded.
func ExampleSetDifference() {
	members, sizes := host.SetDifference(ops.Reshape(ops.Vector(7, 3, 5, 4, 4, 9), 2, 3), ops.Reshape(ops.Vector(5, 9), 2, 1))
	fmt.Println(values[int64](members), values[int32](sizes))
	// Output: [3 7 4 0] [2 1]
}

func ExampleTriangularSolve() {
	a, b := ops.Reshape(ops.Vector(2.0, 0, 1, 4), 2, 2), ops.Reshape(ops.Vector(6.0, 11), 2, 1)
	fmt.Println(values[float32](host.TriangularSolve(a, b, host.Triangle{})))
	// Output: [3 2]
}
