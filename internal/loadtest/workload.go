// Package loadtest sends requests to a running model server from many clients, replaces its model
// meanwhile, and checks every answer. tools/bench/serve.go measures with it, and the command's tests run it briefly.
package loadtest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
)

const (
	classes  = 10
	requests = 256
	// secret stands in malformed requests, and must not come back.
	secret = "4711"
)

// Workload is two models with other weights, and requests with the answers of each.
type Workload struct {
	path      string
	files     [2][]byte
	good, bad []request
}

type request struct {
	wire   []byte
	status int
	// want has the answers of both models, by Model.Predict, under this key.
	key  string
	want [2][]float32
}

func newModel(kind string) (*keras.Model, error) {
	last := &layers.Dense{Units: classes, Activation: "softmax"}
	switch kind {
	case "table":
		return keras.NewSequential(keras.Input("x", 32), &layers.Dense{Units: 128, Activation: "relu"}, &layers.Dense{Units: 64, Activation: "relu"}, last)
	case "image":
		return keras.NewSequential(keras.Input("x", 28, 28, 1),
			&layers.Conv2D{Filters: 32, KernelSize: []int{3}, Activation: "relu"}, &layers.MaxPooling2D{},
			&layers.Conv2D{Filters: 64, KernelSize: []int{3}, Activation: "relu"}, &layers.MaxPooling2D{}, &layers.Flatten{}, last)
	}
	return nil, fmt.Errorf("the model must be table or image, not %q", kind)
}

// Prepare saves a model of the kind "table" or "image" at path, for a server to serve under the name "model".
func Prepare(ctx context.Context, kind, path string) (*Workload, error) {
	w := &Workload{path: path, good: make([]request, requests)}
	var rows []*keras.Array
	for which := range w.files {
		model, err := newModel(kind)
		if err != nil {
			return nil, err
		}
		model.SetSeed(int64(which + 1))
		if rows == nil {
			rows = w.writeRequests(model.Inputs()[0].Shape()[1:])
		}
		for i := range w.good {
			outputs, err := model.Predict(ctx, data.FromArrays(rows[i], nil).Batch(1), keras.PredictOptions{})
			if err != nil {
				return nil, err
			}
			w.good[i].want[which], _ = keras.Values[float32](outputs[0])
		}
		var file bytes.Buffer
		if _, err := model.WriteTo(&file); err != nil {
			return nil, err
		}
		w.files[which] = file.Bytes()
	}
	return w, os.WriteFile(path, w.files[0], 0o666)
}

const predictPath = "/v1/models/model:predict"

func post(path, body string) []byte {
	return fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", path, len(body), body)
}

// writeRequests returns the rows of the good requests. One in eight has several, and the forms take turns.
func (w *Workload) writeRequests(shape []int) (arrays []*keras.Array) {
	random, size := rand.New(rand.NewPCG(1, 2)), 1
	for _, n := range shape {
		size *= n
	}
	var row string
	for i := range w.good {
		count := 1
		if i%8 == 7 {
			count = 2 + random.IntN(3)
		}
		values := make([]float32, count*size)
		for j := range values {
			values[j] = random.Float32()
		}
		array, _ := keras.NewArray(values, append([]int{count}, shape...)...)
		arrays = append(arrays, array)
		var rows []string
		for values := range slices.Chunk(values, size) {
			row = nested(values, shape)
			rows = append(rows, row)
		}
		body, key := `{"instances": [`+strings.Join(rows, ", ")+`]}`, "predictions"
		switch i % 3 {
		case 1:
			body = `{"signature_name": "serving_default", "instances": [{"x": ` + strings.Join(rows, `}, {"x": `) + `}]}`
		case 2:
			body, key = `{"inputs": {"x": [`+strings.Join(rows, ", ")+`]}}`, "outputs"
		}
		w.good[i] = request{wire: post(predictPath, body), status: http.StatusOK, key: key}
	}
	for _, body := range []string{
		"", secret, `{"instances": [` + row[:len(row)/2], `{"instances": [[` + secret + `]]}`, `{"instances": ["` + secret + `"]}`,
		`{"instances": [` + row + `, [` + secret + `]]}`, `{"instances": [{"` + secret + `": ` + row + `}]}`,
		`{"signature_name": "` + secret + `", "instances": [` + row + `]}`, `{"other": ` + strings.Repeat("[", 10_000), "\x00\xff" + secret,
	} {
		w.bad = append(w.bad, request{wire: post(predictPath, body), status: http.StatusBadRequest})
	}
	huge := "POST " + predictPath + " HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n"
	w.bad = append(w.bad,
		request{wire: post("/v1/models/other:predict", "{}"), status: http.StatusNotFound},
		request{wire: []byte(huge), status: http.StatusRequestEntityTooLarge},
		request{wire: w.good[0].wire[:len(w.good[0].wire)-9], status: hangUp})
	return arrays
}

// hangUp is the status of a request whose client goes away in the middle of it.
const hangUp = -1

// nested writes values with all the digits that Python gives a float32 array's tolist().
func nested(values []float32, shape []int) string {
	if len(shape) == 0 {
		return fmt.Sprint(float64(values[0]))
	}
	var items []string
	for part := range slices.Chunk(values, len(values)/shape[0]) {
		items = append(items, nested(part, shape[1:]))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// modelOf returns which model gave all rows of an answer.
func (r *request) modelOf(body []byte) (int, error) {
	var answer map[string][][classes]float32
	if err := json.Unmarshal(body, &answer); err != nil {
		return 0, err
	}
	var got []float32
	for _, row := range answer[r.key] {
		got = append(got, row[:]...)
	}
	for which, want := range r.want {
		if slices.EqualFunc(got, want, func(a, b float32) bool { return max(a-b, b-a) < 1e-5 }) {
			return which, nil
		}
	}
	return 0, errors.New("it is that of neither model")
}
