package cli_test

import (
	"log"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run/cli"
)

// This program is the argali command, and its run files and models may have a Scale layer.
func ExampleMain() {
	if err := keras.Register(&Scale{}); err != nil {
		log.Fatal(err)
	}
	cli.Main()
}
