package codec

import (
	"errors"
	"strings"
	"testing"
)

type (
	layer       interface{ isLayer() }
	initializer interface{ isInitializer() }
	optimizer   interface{ isOptimizer() }
)

type base struct{ built bool }

func (*base) isLayer() {}

type drawer struct{}

func (*drawer) isInitializer() {}

type Zeros struct{ drawer }

type GlorotUniform struct {
	drawer
	Seed *int64
	_    struct{} `fixed:"input_axes=null output_axes=null"`
}

type RandomUniform struct {
	drawer
	Seed   *int64
	Minval *float64 `default:"-0.05"`
	Maxval *float64 `default:"0.05"`
}

type activation string

type Dense struct {
	base
	Name              string
	Trainable         *bool       `default:"true"`
	Units             int         `required:"true" min:"1"`
	Activation        activation  `default:"linear" null:"linear" oneof:"linear relu tanh"`
	UseBias           *bool       `default:"true"`
	KernelInitializer initializer `default:"glorot_uniform"`
	BiasInitializer   initializer `default:"zeros"`
	KernelRegularizer Value
	BiasRegularizer   Value
	KernelConstraint  Value
	BiasConstraint    Value
	_                 struct{} `fixed:"lora_rank=null quantization_config=null rank=2|[1,2]" ignored:"implementation"`
}

type InputLayer struct {
	base
	Name       string
	BatchShape []int    `unknown:"true" min:"1"`
	DType      string   `keras:"dtype" default:"float32"`
	_          struct{} `fixed:"sparse=false ragged=false optional=false"`
}

type Stack struct {
	base
	Name   string
	Layers []layer
}

// Gain is a user's class, and Whiten a built-in one that Keras lacks.
type (
	Gain struct {
		base
		Factor float64 `default:"2"`
	}
	Whiten struct{ base }
)

type Clipping struct {
	Clipnorm float64 `default:"null" above:"0"`
}

type Adam struct {
	LearningRate float64  `default:"0.001" min:"0"`
	Beta1        *float64 `keras:"beta_1" default:"0.9" min:"0" below:"1"`
	Clip         Clipping `keras:",inline"`
}

func (*Adam) isOptimizer() {}

type runFile struct {
	Layers    []layer
	Optimizer optimizer
	Fit       struct {
		Epochs      int `default:"1" min:"1"`
		ClassWeight map[int]float64
	}
}

func init() {
	Describe[layer]("layer", func(config *Value) error {
		if dtype, ok := config.Get("dtype"); ok && dtype.Text != "float32" && dtype.At("config", "name").Text != "float32" {
			return Errorf(dtype.Pos, "dtype must be float32")
		}
		config.Delete("dtype")
		return nil
	})
	MustRegister[layer](&Dense{}, Class{Module: "keras.layers"})
	MustRegister[layer](&InputLayer{}, Class{Module: "keras.layers"})
	MustRegister[layer](&Stack{}, Class{Module: "keras.src.layers"})
	MustRegister[layer](&Gain{}, Class{Package: "Mine"})
	MustRegister[layer](&Whiten{}, Class{})
	MustRegister[initializer](&Zeros{}, Class{Module: "keras.initializers", Aliases: []string{"zeros"}})
	MustRegister[initializer](&GlorotUniform{}, Class{Module: "keras.initializers", Aliases: []string{"glorot_uniform"}})
	MustRegister[initializer](&RandomUniform{}, Class{Module: "keras.initializers"})
	MustRegister[optimizer](&Adam{}, Class{Module: "keras.optimizers", Aliases: []string{"adam"}})
}

func parse(t *testing.T, text string) Value {
	t.Helper()
	v, err := ParseYAML("run.yaml", []byte(text))
	check(t, err)
	return v
}

func decode[T any](t *testing.T, text string) T {
	t.Helper()
	x, err := DecodeAs[T](nil, parse(t, text))
	check(t, err)
	return x
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantJSON(t *testing.T, v Value, want string) {
	t.Helper()
	if got := string(v.JSON()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func wantError(t *testing.T, err error, lines ...string) {
	t.Helper()
	if want := strings.Join(lines, "\n"); err == nil || err.Error() != want {
		t.Errorf("got the error\n%v\nwant\n%s", err, want)
	}
}

func wantErrorWith(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error\n%v\nwant one with\n%s", err, part)
	}
}

var errHook = errors.New("the hook objects")
