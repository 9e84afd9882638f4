package serve_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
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
	handler, err := serve.Open(context.Background(), "churn.keras", serve.Options{Timeout: 5 * time.Second})
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: "localhost:8501", Handler: handler, ReadTimeout: 5 * time.Second}
	log.Fatal(server.ListenAndServe())
}
