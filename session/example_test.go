package session_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
	"github.com/argali-ml/argali/session"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func Example_hello() {
	s := must(session.New(session.NewGraph(), session.Config{}))
	out := must(s.Run(context.Background(), session.RunOptions{}, ops.Scalar("Hello")))
	fmt.Println(must(engine.Values[string](out[0]))[0])
	// Output: Hello
}

func Example_sum() {
	s := must(session.New(session.NewGraph(), session.Config{}))
	out := must(s.Run(context.Background(), session.RunOptions{}, ops.Add(ops.Scalar(10), ops.Scalar(32))))
	fmt.Println(must(engine.Values[int64](out[0]))[0])
	// Output: 42
}

// A gradient is a tensor like any other.
func ExampleSession_Run() {
	g := session.NewGraph()
	x := g.Placeholder("x", engine.Float32, -1)
	y := ops.Sum(ops.Square(x))
	slope := ops.Gradients(y, x)[0]

	s := must(session.New(g, session.Config{}))
	defer func() { _ = s.Close() }()
	feeds := map[string]*engine.Array{"x": must(engine.NewArray([]float32{1, 2, 3}))}
	out := must(s.Run(context.Background(), session.RunOptions{Feeds: feeds}, y, slope))
	fmt.Println(must(engine.Values[float32](out[0])), must(engine.Values[float32](out[1])))
	// Output: [14] [2 4 6]
}

// Fits a line through three points.
func ExampleGraph_Minimize() {
	g := session.NewGraph()
	slope, intercept := g.Variable(engine.Weight{Name: "slope"}), g.Variable(engine.Weight{Name: "intercept"})
	line := ops.Add(ops.Multiply(g.Read(slope), ops.Vector(0.0, 1, 2)), g.Read(intercept))
	loss := ops.Mean(ops.Square(ops.Subtract(line, ops.Vector(1.0, 4, 7))))
	train := g.Minimize(&optimizers.SGD{LearningRate: 0.2}, loss, slope, intercept)

	s := must(session.New(g, session.Config{}))
	for range 100 {
		must(s.Run(context.Background(), session.RunOptions{Updates: []*session.Update{train}}))
	}
	fmt.Printf("%.2f %.2f\n", must(engine.Values[float32](must(slope.Value()))), must(engine.Values[float32](must(intercept.Value()))))
	// Output: [3.00] [1.00]
}

func ExampleGraph_Device() {
	g := session.NewGraph()
	x := g.Placeholder("x", engine.Float32, 2, 2)
	var square, sum, largest engine.Tensor
	g.Device("cpu:1", func() { square = ops.Matmul(x, x) })
	g.Colocate(square, func() { sum = ops.Add(square, x) })
	g.Device("gpu:0", func() { largest = ops.Maximum(sum, 0) }) // there is none

	s := must(session.New(g, session.Config{CPUs: 2, GPUs: new(0), AllowSoftPlacement: true, LogPlacement: os.Stdout}))
	feeds := map[string]*engine.Array{"x": must(engine.NewArray([]float32{1, 2, 3, 4}, 2, 2))}
	must(s.Run(context.Background(), session.RunOptions{Feeds: feeds}, largest))
	// Output:
	// x (Placeholder): cpu:0
	// MatMul (MatMul): cpu:1
	// Add (Add): cpu:1
	// Max (Max): cpu:0
}

func ExampleRunMetadata() {
	x := ops.Reshape(ops.Cast(ops.Arange(15), engine.Float32), 3, 5)
	g := session.NewGraph()
	y := ops.Softmax(ops.Matmul(g.Placeholder("rows", engine.Float32, -1, 3), x), -1)

	s := must(session.New(g, session.Config{GPUs: new(0)}))
	var metadata session.RunMetadata
	feeds := map[string]*engine.Array{"rows": must(engine.NewArray([]float32{1, 2, 3}, 1, 3))}
	must(s.Run(context.Background(), session.RunOptions{Feeds: feeds, Metadata: &metadata}, y))
	for _, node := range metadata.Nodes { // node.Time is how long it took
		out := node.Outputs[0]
		fmt.Println(node.Name, out.Allocator, out.ID, out.RequestedBytes, out.AllocatedBytes, out.HasSingleReference)
	}
	// Output:
	// MatMul cpu:0/arena 1 20 64 true
	// Softmax cpu:0/arena 2 20 64 true
}

func ExampleKernelsFor() {
	kernel := must(session.KernelsFor("Mul"))[0]
	fmt.Printf("%s %v\n", kernel.Device, kernel.DTypes)
	// Output: cpu [float32 int32 int64 uint8]
}
