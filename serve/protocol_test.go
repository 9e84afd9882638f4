package serve

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/argali-ml/argali/data"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

const predictPath = "/v1/models/model:predict"

// scaling multiplies rows of any length.
func scaling(factor float64) *keras.Model {
	return kit.Must(keras.NewSequential(keras.Input("x", keras.None), &layers.Rescaling{Scale: factor}))
}

// echo gives back inputs of these types as the outputs of those names. The inputs are a, b and so on.
func echo(outputs string, types ...keras.InputOptions) *keras.Model {
	var in, out keras.Tensors
	for i, name := range strings.Fields(outputs) {
		types[i].Name = string(rune('a' + i))
		in = append(in, keras.InputWith(types[i]))
		out = append(out, in[i].Apply(&layers.Identity{Name: name}))
	}
	return kit.Must(keras.NewModel(in, out))
}

func mixed() *keras.Model {
	return echo("f i s t", keras.InputOptions{Shape: []int{keras.None, 2}}, keras.InputOptions{DType: keras.Int64},
		keras.InputOptions{DType: keras.String}, keras.InputOptions{DType: keras.Bool})
}

func handlerOf(model *keras.Model, options Options) *Handler {
	options.Logger = slog.New(slog.DiscardHandler)
	return kit.Must(New(model, options))
}

// ask posts a body, or gets if there is none. It returns the status and the answer as one line.
func ask(h http.Handler, path, body string, header ...string) string {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, answer := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	if len(header) > 0 {
		request.Header.Set(header[0], header[1])
	}
	h.ServeHTTP(answer, request)
	return fmt.Sprint(answer.Code, " ", strings.TrimSpace(answer.Body.String()))
}

func wantAnswer(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func wantFailure(t *testing.T, got string, status int, phrase string) {
	t.Helper()
	var answer struct{ Error string }
	body, fits := strings.CutPrefix(got, fmt.Sprint(status, " "))
	if !fits || json.Unmarshal([]byte(body), &answer) != nil || !strings.Contains(answer.Error, phrase) || strings.Contains(got, "4711") {
		t.Errorf("got %s, want %d with %q and no value", got, status, phrase)
	}
}

func TestTheFormsOfRequest(t *testing.T) {
	twice, several := handlerOf(scaling(2), Options{}), handlerOf(mixed(), Options{})
	text := handlerOf(echo("y", keras.InputOptions{DType: keras.String, Shape: []int{1}}), Options{})
	binary := handlerOf(echo("y_bytes", keras.InputOptions{DType: keras.String}), Options{})
	small := handlerOf(echo("y", keras.InputOptions{DType: keras.Uint8}), Options{})
	for _, c := range []struct {
		h          *Handler
		body, want string
	}{
		{twice, `{"instances": [[1, 0.25], [-3e2, 1E-7]]}`, `{"predictions":[[2.0,0.5],[-600.0,2e-07]]}`},
		{twice, `{"instances": [{"x": [1]}, {"\u0078": [2]}]}`, `{"predictions":[[2.0],[4.0]]}`},
		{twice, `{"inputs": [[1], [2]], "signature_name": "serving_default"}`, `{"outputs":[[2.0],[4.0]]}`},
		{twice, `{"signature_name": "", "parameters": {"a": [null, NaN, "}"]}, "inputs": {"spare": [[]], "x": [[1]]}}`, `{"outputs":[[2.0]]}`},
		{twice, "\ufeff\r\n{ \"instances\" :\t[ [ NaN , Infinity,-Infinity ] ] }\r\n", `{"predictions":[[NaN,Infinity,-Infinity]]}`},
		{twice, `{"instances": [[[1], [2]]]}`, `{"predictions":[[2.0,4.0]]}`},
		{twice, `{"instances": [[true, 3, false]]}`, `{"predictions":[[2.0,6.0,0.0]]}`},
		{small, `{"inputs": [true, false]}`, `{"outputs":[1,0]}`},
		{text, `{"instances": ["é\n\"\ud83d\ude00", {"b64": "aGk="}, {"b64": "/w"}]}`, `{"predictions":[["é\n\"😀"],["hi"],[{"b64":"/w=="}]]}`},
		{text, `{"instances": [{"b64": "aGk="}]}`, `{"predictions":[["hi"]]}`},
		{text, `{"instances": [{"a": {"b64": "aGk="}}]}`, `{"predictions":[["hi"]]}`},
		{binary, `{"inputs": ["hi", ""]}`, `{"outputs":[{"b64":"aGk="},{"b64":""}]}`},
		{small, `{"inputs": [0, 255, 2.0, 1e2]}`, `{"outputs":[0,255,2,100]}`},
		{
			several, `{"instances": [{"a": [[1, 2]], "b": 9007199254740993, "c": "p", "d": true}, {"d": false, "c": "q", "b": -9223372036854775808, "a": [[3, 4]]}]}`,
			`{"predictions":[{"f":[[1.0,2.0]],"i":9007199254740993,"s":"p","t":true},{"f":[[3.0,4.0]],"i":-9223372036854775808,"s":"q","t":false}]}`,
		},
		{several, `{"inputs": {"a": [[[1, 2]]], "b": [3], "c": ["p"], "d": [true]}}`, `{"outputs":{"f":[[[1.0,2.0]]],"i":[3],"s":["p"],"t":[true]}}`},
	} {
		wantAnswer(t, ask(c.h, predictPath, c.body), "200 "+c.want)
	}

	long := "[[" + strings.Repeat("1.5,", 50_000) + "1.5]]"
	if got := ask(twice, predictPath, `{"inputs":`+long+"}"); got != `200 {"outputs":`+strings.ReplaceAll(long, "1.5", "3.0")+"}" {
		t.Errorf("a long answer has %d bytes", len(got))
	}
}

func TestMalformedRequestsNameTheCauseAndNoValue(t *testing.T) {
	twice, several := handlerOf(scaling(2), Options{}), handlerOf(mixed(), Options{})
	columns := func(old, other string) string {
		return strings.Replace(`{"inputs": {"a": [[[1, 2]]], "b": [3], "c": ["p"], "d": [true]}}`, old, other, 1)
	}
	for h, bodies := range map[*Handler]map[string]string{
		twice: {
			" ":                                     "expected an object, but the text ends",
			`[4711]`:                                "expected an object at offset 0",
			`{'instances': [[4711]]}`:               "in double quotes",
			`{"instance": [[4711]]}`:                "Missing 'inputs' or 'instances' key",
			`{"instances": [[1]], "inputs": [[1]]}`: "either",
			`{"instances": [[1]]} 4711`:             "expected the end at offset 21",
			`{"instances": [[4711,]]}`:              "expected a value at offset 21",
			`{"instances": [[04711]]}`:              "expected a value",
			`{"instances": [[4711`:                  "the text ends",
			`{"instances": []}`:                     "at least one row",
			`{"instances": 4711}`:                   "at least one row",
			`{"inputs": 4711}`:                      "an item for each row",
			`{"instances": [[]]}`:                   "empty list",
			`{"instances": [4711]}`:                 "needs rows of shape (None,)",
			`{"instances": [[1, 2], [4711]]}`:       "length 1 that ends at offset 29, but the ones before have length 2",
			`{"instances": [[1], 4711]}`:            "needs a list at offset 20",
			`{"instances": [[1, [4711]]]}`:          "a list too many",
			`{"instances": [[[[4711]]]]}`:           "a list too many",
			`{"instances": [["4711"]]}`:             `input "x": the value at offset 16 must be a number`,
			`{"instances": [[null]]}`:               "NaN if it is missing",
			`{"instances": [[4711e99]]}`:            "fits float32",
			`{"instances": [{"4711": [1]}]}`:        `names no input; they are ["x"]`,
			`{"instances": [{"x": [1]}, {}]}`:       "instance 1: Missing named input: x",
			`{"instances": [{"x": [1]}, [1]]}`:      "instance 1: JSON Parse error: expected an object",
			`{"inputs": {"x": [[1]], "x": [[1]]}}`:  "given twice",
			`{"signature_name": "4711"}`:            "not found in signature def",
			`{"signature_name": 4711}`:              "must be a string",
			`{"a": ` + strings.Repeat("[", 1e5):     "nest more than 64",
		},
		several: {
			`{"instances": [[4711]]}`:               "several inputs",
			columns(`"b": [3], `, ""):               "Missing named input: b",
			columns("[3]", "[3, 4711]"):             `input "b": has 2 rows, but "a" has 1`,
			columns("[3]", "[4711.5]"):              "a whole number that fits int64",
			columns("[3]", "[9223372036854775808]"): "a whole number that fits int64",
			columns("true", "4711"):                 "true or false",
			columns(`"p"`, "4711"):                  "must be a string",
			columns(`"p"`, "\"4711\xff\""):          "UTF-8",
			columns(`"p"`, `"4711\q"`):              "valid escapes",
			columns(`"p"`, `{"b64": "4711!"}`):      "valid base64",
			columns(`"p"`, `{}`):                    "valid base64",
		},
		handlerOf(echo("y", keras.InputOptions{DType: keras.Uint8}), Options{}): {`{"instances": [1, 4711]}`: `input "a", row 1: needs whole numbers that fit uint8`},
	} {
		for body, phrase := range bodies {
			wantFailure(t, ask(h, predictPath, body), http.StatusBadRequest, phrase)
		}
	}
}

func TestATableModelTakesRowsAsItsFileHasThem(t *testing.T) {
	files := fstest.MapFS{"fruit.csv": {Data: []byte("grams,zip code,ripe\n150.5,02134,true\nNA,10001,false\n8,10001,true\n")}}
	table, space := data.CSV[data.Example]("fruit.csv", data.CSVOptions{FS: files}).Batch(3), &keras.FeatureSpace{}
	kit.Check(t, space.Adapt(t.Context(), table))
	model := kit.Must(keras.NewSequential(space.Output(), &layers.Dense{Units: 1}))
	want := kit.Floats(kit.Must(model.Predict(t.Context(), table, keras.PredictOptions{Progress: io.Discard}))[0])
	for _, body := range []string{
		`{"inputs": {"grams": [150.5, NaN, 8], "zip code": ["02134", "10001", "10001"], "ripe": [[1], [0], [1]]}}`,
		`{"instances": [{"grams": 150.5, "zip code": "02134", "ripe": true}, {"grams": NaN, "zip code": "10001", "ripe": false},
			{"grams": 8, "zip code": "10001", "ripe": true}]}`,
	} {
		var answer struct{ Outputs, Predictions [][]float32 }
		text := ask(handlerOf(model, Options{}), predictPath, body)
		if err := json.Unmarshal([]byte(strings.TrimPrefix(text, "200 ")), &answer); err != nil {
			t.Fatal(text)
		}
		kit.WantClose(t, body, slices.Concat(append(answer.Outputs, answer.Predictions...)...), want, 1e-6)
	}
}

func TestAnOutputWithoutRowsNeedsTheColumnForm(t *testing.T) {
	x := keras.Input("x", 3)
	h := handlerOf(kit.Must(keras.NewModel(keras.Tensors{x}, keras.Tensors{ops.Sum(x, 0)})), Options{})
	wantAnswer(t, ask(h, predictPath, `{"inputs": [[1, 2, 3], [1, 1, 1]]}`), `200 {"outputs":[2.0,3.0,4.0]}`)
	wantFailure(t, ask(h, predictPath, `{"instances": [[1, 2, 3], [1, 1, 1]]}`), http.StatusBadRequest, `send "inputs"`)
}

func TestPathsStatusAndMetadata(t *testing.T) {
	h := handlerOf(echo("y", keras.InputOptions{Shape: []int{1}}), Options{})
	const row = `{"instances": [[1]]}`
	compact := func(path string) string { return strings.Join(strings.Fields(ask(h, path, "")), "") }
	info := `{"dtype":"DT_FLOAT","tensor_shape":{"dim":[{"size":"-1","name":""},{"size":"1","name":""}],"unknown_rank":false},"name":`
	for _, path := range []string{"/v1/models/model", "/V1/Models/model/versions/01"} {
		wantAnswer(t, ask(h, path+":predict", row), `200 {"predictions":[[1.0]]}`)
		wantAnswer(t, compact(path), `200{"model_version_status":[{"version":"1","state":"AVAILABLE","status":{"error_code":"OK","error_message":""}}]}`)
		wantAnswer(t, compact(path+"/metadata"), `200{"model_spec":{"name":"model","signature_name":"","version":"1"},"metadata":{"signature_def":{"signature_def":`+
			`{"serving_default":{"inputs":{"a":`+info+`"a:0"}},"outputs":{"y":`+info+`"y:0"}},"method_name":"tensorflow/serving/predict"}}}}}`)
	}
	for _, c := range []struct {
		path, body string
		status     int
		phrase     string
	}{
		{"/v1/models/half:predict", row, 404, "Servable not found for request: Latest(half)"},
		{"/v1/models/model/versions/2:predict", row, 404, "Specific(model, 2)"},
		{"/v1/models/half", "", 404, "Could not find any versions of model half"},
		{"/v1/models/model/versions/99999999999999999999", "", 404, "Could not find version"},
		{"/", "", 404, "/v1/models/model"},
		{"/v1/models/model/labels/stable:predict", row, 400, "label"},
		{"/v1/models/model:classify", row, 400, "use :predict"},
		{predictPath, "", 400, "Malformed request"},
		{"/v1/models/model", row, 400, "Malformed request"},
		{"/v1/models", "", 400, "Malformed request"},
	} {
		wantFailure(t, ask(h, c.path, c.body), c.status, c.phrase)
	}
}

func TestTheLimitsOnBodiesAndMemory(t *testing.T) {
	const row = `{"instances": [[1]]}`
	h := handlerOf(scaling(2), Options{MaxBodyBytes: 100_000})
	padded := func(size int) string { return row + strings.Repeat(" ", size-len(row)) }
	zipped := func(text string) string {
		var body bytes.Buffer
		w := gzip.NewWriter(&body)
		kit.Must(w.Write([]byte(text)))
		kit.Check(t, w.Close())
		return body.String()
	}
	wantAnswer(t, ask(h, predictPath, padded(100_000)), `200 {"predictions":[[2.0]]}`)
	wantAnswer(t, ask(h, predictPath, zipped(padded(100_000)), "Content-Encoding", "gzip"), `200 {"predictions":[[2.0]]}`)
	wantFailure(t, ask(h, predictPath, padded(100_001)), 413, "100000 bytes")
	wantFailure(t, ask(h, predictPath, zipped(padded(100_001)), "Content-Encoding", "gzip"), 413, "100000 bytes")
	wantFailure(t, ask(h, predictPath, row, "Content-Encoding", "gzip"), 400, "encoding")
	wantFailure(t, ask(h, predictPath, row, "Content-Encoding", "br"), 415, "gzip")
	wantFailure(t, ask(http.MaxBytesHandler(h, 5), predictPath, row), 413, "5 bytes")
	if used := h.room.used.Load(); used != 0 {
		t.Errorf("%d bytes are still counted", used)
	}
	h.room.used.Store(h.room.size - 10)
	wantFailure(t, ask(h, predictPath, row), 503, "memory")

	x := keras.Input("x", keras.None)
	squares := kit.Must(keras.NewModel(keras.Tensors{x}, keras.Tensors{ops.Matmul(ops.ExpandDims(x, 2), ops.ExpandDims(x, 1))}))
	h = handlerOf(squares, Options{})
	ones := func(n int) string { return `{"instances": [[` + strings.Repeat("1,", n-1) + `1]]}` }
	wantFailure(t, ask(h, predictPath, ones(100_000)), 400, "MiB of memory")
	h.room.size = 1000
	wantFailure(t, ask(h, predictPath, ones(20)), 400, "the answer has 1600 bytes")

	swelling := kit.Must(keras.NewSequential(keras.Input("x", 1, 1, 1), &layers.UpSampling2D{Size: []int{60_000}}))
	kit.WantError(t, h.Replace(swelling), "MiB of memory")
	kit.WantError(t, h.Replace(echo("y", keras.InputOptions{Shape: []int{1 << 30}})), "no body of")
	kit.WantError(t, new(Handler).Replace(squares), "was not made")
	wantAnswer(t, ask(h, predictPath, ones(1)), `200 {"predictions":[[[1.0]]]}`)
}
