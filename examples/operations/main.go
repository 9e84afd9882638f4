// Operations computes with no model and no layers: first arithmetic and a gradient, then a classifier that gives each
// handwritten digit the class whose mean image is nearest.
//
//	go run ./examples/operations
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/data/datasets"
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/session"
)

var rows = flag.Int("rows", 2000, "the most digits to take the means of")

func main() {
	flag.Parse()
	if err := arithmetic(context.Background()); err != nil {
		log.Fatal(err)
	}
	if err := nearestMean(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func arithmetic(ctx context.Context) error {
	// An op only describes its result. Nothing is computed until a session runs it.
	x := ops.Vector(1.0, 2.0, 3.0)
	sum := ops.Sum(ops.Square(x))

	s, err := session.New(session.NewGraph(), session.Config{})
	if err != nil {
		return err
	}
	out, err := s.Run(ctx, session.RunOptions{}, ops.Add(x, 10), sum, ops.Gradients(sum, x)[0])
	if err != nil {
		return err
	}
	for i, name := range []string{"x + 10", "sum of squares", "its gradient"} {
		values, err := engine.Values[float32](out[i])
		if err != nil {
			return err
		}
		fmt.Printf("%s: %v\n", name, values)
	}
	return s.Close()
}

func nearestMean(ctx context.Context) error {
	train, test := data.Split(datasets.Digits(), 0.2, data.SplitOptions[data.Example]{Seed: 7})
	known, err := data.Collect(ctx, train.Take(*rows).Batch(256))
	if err != nil {
		return err
	}
	unseen, err := data.Collect(ctx, test.Batch(256))
	if err != nil {
		return err
	}

	pixels := func(images ops.Tensor) ops.Tensor { return ops.Reshape(ops.Cast(images, engine.Float32), -1, 64) }
	members := ops.Transpose(ops.OneHot(ops.Constant(known.Get("y")), 10))
	sums := ops.Matmul(members, pixels(ops.Constant(known.Get("x"))))
	means := ops.DivideNoNaN(sums, ops.Sum(members, 1, ops.KeepDims))

	// Each run feeds the placeholders, with any number of rows.
	g := session.NewGraph()
	images, labels := g.Placeholder("images", engine.Uint8, -1, 8, 8, 1), g.Placeholder("labels", engine.Int32, -1)
	differences := ops.Subtract(ops.ExpandDims(pixels(images), 1), means) // broadcast to (rows, 10, 64)
	nearest := ops.Argmax(ops.Negative(ops.Sum(ops.Square(differences), 2)), 1)
	accuracy := ops.Mean(ops.Cast(ops.Equal(nearest, labels), engine.Float32))

	s, err := session.New(g, session.Config{})
	if err != nil {
		return err
	}
	feeds := map[string]*engine.Array{"images": unseen.Get("x"), "labels": unseen.Get("y")}
	out, err := s.Run(ctx, session.RunOptions{Feeds: feeds}, accuracy)
	if err != nil {
		return err
	}
	values, err := engine.Values[float32](out[0])
	if err != nil {
		return err
	}
	fmt.Printf("held-out accuracy: %.3f\n", values[0])
	return s.Close()
}
