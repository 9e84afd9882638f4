package run_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/argali-ml/argali/run"
)

func ExampleFile() {
	folder, err := os.MkdirTemp("", "digits")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(folder) }()

	result, err := run.File(context.Background(), "../configs/digits.yaml", run.Options{
		Set:      []string{"fit.epochs=1", "output=" + folder},
		Progress: io.Discard,
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(result.Model.OutputNames(), len(result.History.Metrics["val_accuracy"]))
	// Output: [digit] 1
}

func ExampleCheck() {
	options := run.Options{Set: []string{"fit.epoch=3", "output=" + os.TempDir()}}
	fmt.Println(run.Check(context.Background(), "../configs/digits.yaml", options))
	// Output: --set fit.epoch: fit: unknown key "epoch"; did you mean "epochs"?
}

func ExampleModel() {
	model, err := run.Model(context.Background(), "../configs/digits.yaml", run.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.InputNames(), model.OutputNames())
	// Output: [image] [digit]
}
