package engine_test

import (
	"fmt"
	"log"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/ops"
)

func ExampleNewArray() {
	matrix, err := engine.NewArray([]float64{1, 2, 3, 4, 5, 6}, -1, 3)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(matrix)
	fmt.Println(engine.Values[float32](matrix))
	// Output:
	// float32(2, 3)
	// [1 2 3 4 5 6] <nil>
}

// A mistake sticks to all that is made from it, so one check at the end is enough.
func ExampleTensor_Err() {
	wrong := ops.Add(ops.Ones(2), ops.Ones(3))
	fmt.Println(ops.Mean(ops.Square(wrong)).Err())
	// Output: Add: shapes (2,) and (3,) do not broadcast
}

// Staircase is an initializer that counts up.
type Staircase struct{ Rise float32 }

func (s *Staircase) Initialize(d *engine.Draw) error {
	for i := range d.Values {
		d.Values[i] = float32(i) * s.Rise
	}
	return nil
}

// Shift is a layer that learns an offset for each feature.
type Shift struct {
	engine.Base
	offset *engine.Variable
}

func (s *Shift) Build(b *engine.Build) error {
	s.offset = b.AddWeight(engine.Weight{Name: "offset", Shape: []int{b.Input().Dim(-1)}, Initializer: &Staircase{Rise: 0.5}})
	return nil
}

func (s *Shift) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return ops.Add(x, c.Read(s.offset))
}

// A layer is built when it is first applied, and its weights are drawn when they are first used.
func ExampleBuilder() {
	shift := &Shift{}
	fmt.Println(keras.Input("x", 3).Apply(shift))

	offset, err := shift.offset.Value()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(engine.Values[float32](offset))
	// Output:
	// float32(None, 3)
	// [0 0.5 1] <nil>
}
