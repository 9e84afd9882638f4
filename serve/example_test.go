package serve_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/serve"
)

func ExampleNew() {
	model, err := keras.NewSequential(keras.Input("x", 2), &layers.Dense{Units: 1, KernelInitializer: &initializers.Ones{}})
	if err != nil {
		log.Fatal(err)
	}
	handler, err := serve.New(model, serve.Options{Name: "sum"})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/v1/models/", handler)

	answer := httptest.NewRecorder()
	mux.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/v1/models/sum:predict", strings.NewReader(`{"instances": [[1, 2], [3, 0.5]]}`)))
	fmt.Print(answer.Body)
	// Output: {"predictions":[[3.0],[3.5]]}
}

func ExampleOpen() {
	model, err := keras.NewSequential(keras.Input("x", 2), &layers.Dense{Units: 1, KernelInitializer: &initializers.Ones{}})
	if err != nil {
		log.Fatal(err)
	}
	folder, _ := os.MkdirTemp("", "models")
	defer func() { _ = os.RemoveAll(folder) }()
	path := filepath.Join(folder, "sum.keras")
	fmt.Println(model.Save(path))

	// Until ctx ends, a model that is saved over this one takes its place.
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	handler, err := serve.Open(ctx, path, serve.Options{Timeout: time.Minute})
	if err != nil {
		fmt.Println(err)
		return
	}
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/v1/models/sum:predict", strings.NewReader(`{"inputs": [[1, 2]]}`)))
	fmt.Print(answer.Body)
	// Output:
	// <nil>
	// {"outputs":[[3.0]]}
}
