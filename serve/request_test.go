package serve

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/argali-ml/argali/internal/allocs"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
)

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)

// checkNumber compares the scanner with the standard library.
func checkNumber(t *testing.T, text string) {
	t.Helper()
	s := scanner{text: []byte(text)}
	if _, ok := s.decimal(); (ok && s.at == len(text)) != jsonNumber.MatchString(text) {
		t.Fatalf("%q: read %d bytes, %v", text, s.at, ok)
	} else if !ok || s.at < len(text) {
		return
	}
	s.at = 0
	got, ok := s.float()
	if want, err := strconv.ParseFloat(text, 32); ok != (err == nil) || ok && math.Float32bits(got) != math.Float32bits(float32(want)) {
		t.Fatalf("%s gave %v, %v, not %v, %v", text, got, ok, want, err)
	}
	s.at = 0
	n, ok := s.integer()
	if _, err := strconv.ParseInt(text, 10, 64); err == nil && !ok {
		t.Fatalf("%s is a whole number", text)
	}
	if ok && n != 0 {
		if exact, _ := new(big.Rat).SetString(text); exact.Cmp(big.NewRat(n, 1)) != 0 {
			t.Fatalf("%s gave %d", text, n)
		}
	}
}

func TestNumbersAreRoundedAsByStrconv(t *testing.T) {
	for text := range strings.FieldsSeq(`0 -0 0.0 0e99 -0.000 1. .5 +1 1e 1e+ 00 - 1e-46 1e-45 1.1754943e-38 3.4028235e38 3.4028236e38 16777217
		0.00000000000000000000000000012345678901234567 0.12345678:2345 0.1234567/ 18446744073709551616 9223372036854775807 9.3e18 1e1000000000 100e-2`) {
		checkNumber(t, text)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		f := math.Float32frombits(random.Uint32() % 0x7f7fffff)
		tie := (float64(f) + float64(math.Nextafter32(f, math.MaxFloat32))) / 2
		checkNumber(t, strconv.FormatFloat(tie, 'e', 14+random.IntN(6), 64))
		checkNumber(t, strconv.FormatFloat(random.NormFloat64(), 'f', random.IntN(22), 64))
		checkNumber(t, fmt.Sprint(float64(-f)))
		if back := kit.Must(strconv.ParseFloat(string(appendFloat(nil, f)), 32)); float32(back) != f {
			t.Fatalf("%v came back as %v", f, back)
		}
	}
}

func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"0.30000001192092896", "-16777217.0000000001", "12.5e+3"} {
		f.Add(seed)
	}
	f.Fuzz(checkNumber)
}

// FuzzRequest holds what is accepted to be JSON, and to come back the same from its own answer.
func FuzzRequest(f *testing.F) {
	var models []*version
	for _, m := range []*keras.Model{
		mixed(), scaling(1), echo("y", keras.InputOptions{DType: keras.String}),
	} {
		v := handlerOf(m, Options{}).current.Load()
		for i, in := range v.inputs {
			v.quotedOutputs[i] = quote(in.Name)
		}
		models = append(models, v)
	}
	f.Add(`{"instances": [{"a": [[1, 2.5e-3]], "b": -7, "c": "p\u00e9", "d": true}, {"d": false, "c": {"b64": "/w=="}, "b": 1e2, "a": [[NaN, -Infinity]]}]}`)
	f.Add(`{"signature_name": "serving_default", "inputs": {"a": [[[1, 2]]], "b": [3], "c": ["p"], "d": [true], "e": {"f": [null]}}}`)
	f.Add(`{"instances": [[0.30000001192092896, 2], [3, 4]]}`)
	f.Add(`{"inputs": ["a", {"b64": "aGk="}]}`)
	plain := strings.NewReplacer("NaN", "0", "Infinity", "0", "Inf", "0", "\ufeff", "")
	same := func(a, b *keras.Array) bool {
		x, y := (*prim.Array)(a), (*prim.Array)(b)
		return x.Type().Equal(y.Type()) && slices.Equal(x.Bytes(), y.Bytes()) && (x.DType() != keras.String || slices.Equal(prim.Values[string](x), prim.Values[string](y)))
	}
	var first, again request
	f.Fuzz(func(t *testing.T, body string) {
		for _, model := range models {
			if err := first.parse([]byte(body), model); err != nil {
				if _, fit := errors.AsType[*failure](err); !fit || len(err.Error()) > 200 {
					t.Fatalf("the error is %v", err)
				}
				continue
			}
			if !json.Valid([]byte(plain.Replace(body))) {
				t.Fatal("it is not JSON")
			}
			var text strings.Builder
			a := answer{to: &text}
			a.write(model, first.arrays, first.byRow)
			a.flush()
			_, values, _ := strings.Cut(text.String(), ":")
			key := map[bool]string{true: `{"instances":`, false: `{"inputs":`}[first.byRow]
			if err := again.parse([]byte(key+values), model); err != nil || !slices.EqualFunc(first.arrays, again.arrays, same) {
				t.Fatalf("%s does not read back: %v", key+values, err)
			}
		}
	})
}

// longRow returns a request with as many numbers as an image has, written as Python writes them.
func longRow() []byte {
	numbers := make([]string, 784)
	for i, f := range kit.Floats(kit.Normal(1, len(numbers))) {
		numbers[i] = fmt.Sprint(float64(f))
	}
	return []byte(`{"instances": [[` + strings.Join(numbers, ", ") + `]]}`)
}

func TestParsingAllocatesNothingForAValue(t *testing.T) {
	var r request
	body, model := longRow(), handlerOf(scaling(1), Options{}).current.Load()
	if n := allocs.PerRun(10, func() { kit.Check(t, r.parse(body, model)) }); n > 3 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkParse(b *testing.B) {
	var r request
	body, model := longRow(), handlerOf(scaling(1), Options{}).current.Load()
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		kit.Check(b, r.parse(body, model))
	}
}
