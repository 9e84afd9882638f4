// Serving is one binary with a model inside. It tests the model, and then serves it in TensorFlow Serving's REST protocol.
//
//	go run ./examples/serving
//	curl -d @examples/serving/request.json localhost:8501/v1/models/digits:predict   # a held-out 2
package main

import (
	"context"
	"embed"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/data/datasets"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/serve"
)

//go:generate go run ../hello -save digits.keras

//go:embed digits.keras
var files embed.FS

var address = flag.String("address", "127.0.0.1:8501", "where to listen; port 0 is any free one")

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	model, err := keras.Load("digits.keras", keras.LoadOptions{FS: files})
	if err != nil {
		return err
	}
	// These are the rows that ../hello held out.
	_, test := data.Split(datasets.Digits(), 0.2, data.SplitOptions[data.Example]{Seed: 7})
	logs, err := model.Evaluate(ctx, test.Batch(256), keras.EvaluateOptions{})
	if err != nil {
		return err
	}
	fmt.Printf("held-out accuracy: %.3f\n", logs["accuracy"])

	handler, err := serve.New(model, serve.Options{Name: "digits"})
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/v1/models/", handler)

	listener, err := net.Listen("tcp", *address)
	if err != nil {
		return err
	}
	fmt.Printf("serving http://%s/v1/models/digits:predict\n", listener.Addr())
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	return server.Serve(listener)
}
