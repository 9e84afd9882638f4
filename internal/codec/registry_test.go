package codec

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"testing"
)

func TestLayersFromKerasAreWrittenBackAlike(t *testing.T) {
	model, err := ParseJSON("config.json", kerasConfig(t))
	check(t, err)
	layers := model.At("config", "layers").Items
	input, err := DecodeAs[layer](nil, layers[0])
	check(t, err)
	if want := (&InputLayer{Name: "x", BatchShape: []int{-1, 5}, DType: "int32"}); !reflect.DeepEqual(input, want) {
		t.Errorf("got %+v", input)
	}

	saved := layers[len(layers)-1]
	dense, err := DecodeAs[layer](nil, saved)
	check(t, err)
	config := saved.At("config")
	kernel := config.At("kernel_initializer")
	kernel.Set("config", MapOf(F("seed", Value{})))
	config.Set("kernel_initializer", kernel)
	config.Delete("dtype")
	config.Delete("quantization_config")
	want := MapOf(slices.Clone(saved.Fields[:4])...)
	want.Set("config", config)
	for _, x := range []layer{dense, &Dense{Name: "y", Units: 3}} {
		got, err := new(Encoder).Object(x)
		check(t, err)
		wantJSON(t, got, string(want.JSON()))
	}
}

func TestWaysToNameAClass(t *testing.T) {
	for _, text := range []string{
		"Adam", "adam", "Adam:", "{adam: {}}", "{class_name: Adam}",
		"{module: keras.optimizers, class_name: Adam, config: {}, registered_name: null, build_config: {}}",
		"{module: keras.src.optimizers.adam, class_name: Adam, registered_name: Adam}",
		"{module: builtins, class_name: function, config: adam, registered_name: function}",
		"{module: keras.optimizers, class_name: function, config: adam, registered_name: adam}",
	} {
		if got := decode[optimizer](t, text); !reflect.DeepEqual(got, &Adam{}) {
			t.Errorf("%s gives %+v", text, got)
		}
	}
	for text, want := range map[string]string{
		"adma":                          `unknown optimizer "adma"; did you mean "adam"?`,
		"Lion":                          `unknown optimizer "Lion"; choose from Adam`,
		"{class_name: Adam, beta_1: 0}": `unknown key "beta_1" beside class_name; arguments belong in config`,
		"{class_name: 1}":               "class_name must be a string, not 1",
	} {
		_, err := DecodeAs[optimizer](nil, parse(t, text))
		wantError(t, err, "run.yaml:1: "+want)
	}
}

func TestCustomClassesNeverBecomeBuiltIns(t *testing.T) {
	for _, text := range []string{
		"{module: null, class_name: Dense, registered_name: MyPkg>Dense}",
		"{module: keras.layers, class_name: Dense, registered_name: MyPkg>Dense}",
		"{module: null, class_name: Dense, registered_name: Dense}",
		"{module: keras_hub.layers, class_name: Dense}",
		"{module: __main__, class_name: Whiten, registered_name: Whiten}",
		"{module: null, class_name: Gain, registered_name: Other>Gain}",
	} {
		v := parse(t, text)
		_, err := DecodeAs[layer](nil, v)
		wantErrorWith(t, err, "is a custom class, and no Go type is registered for it")

		d := Decoder{Replacements: map[string]func() any{v.At("class_name").Text: func() any { return &Gain{Factor: 3} }}}
		if got, err := DecodeAs[layer](&d, v); err != nil || !reflect.DeepEqual(got, &Gain{Factor: 3}) {
			t.Errorf("%s is replaced by %+v, %v", text, got, err)
		}
	}
	if got := decode[layer](t, "{module: __main__, class_name: Gain, registered_name: Gain}"); !reflect.DeepEqual(got, &Gain{}) {
		t.Errorf("got %+v", got)
	}
	for want, replacement := range map[string]any{"must be a pointer to a struct": Gain{}, "which is no layer": &Adam{}} {
		d := Decoder{Replacements: map[string]func() any{"Dense": func() any { return replacement }}}
		_, err := DecodeAs[layer](&d, Str("Dense"))
		wantErrorWith(t, err, want)
	}
}

func TestEnvelopes(t *testing.T) {
	for want, x := range map[string]layer{
		`{"module":"argali","class_name":"Whiten","config":{},"registered_name":"argali>Whiten"}`:                           &Whiten{},
		`{"module":"argali","class_name":"Gain","config":{"factor":2.0},"registered_name":"Mine>Gain"}`:                     &Gain{Factor: 2},
		`{"module":"keras.src.layers","class_name":"Stack","config":{"name":null,"layers":null},"registered_name":"Stack"}`: &Stack{},
	} {
		v, err := new(Encoder).Object(x)
		check(t, err)
		wantJSON(t, v, want)
		if got := decode[layer](t, want); !reflect.DeepEqual(got, x) {
			t.Errorf("%s gives %+v", want, got)
		}
	}
}

func TestSharedObjectsAndAfterHooks(t *testing.T) {
	var seen []string
	after := func(x any) {
		class, _ := ClassOf(x)
		seen = append(seen, class.Name)
	}
	d := Decoder{After: func(x any, _ Value) error { after(x); return nil }}
	got, err := DecodeAs[layer](&d, parse(t, `Stack: {layers: [&g {class_name: Gain, shared_object_id: 7}, *g, Gain]}`))
	check(t, err)
	if layers := got.(*Stack).Layers; layers[0] != layers[1] || layers[0] == layers[2] {
		t.Errorf("got %p, %p and %p", layers[0], layers[1], layers[2])
	}
	e := Encoder{After: func(x any, envelope *Value) error {
		after(x)
		*envelope = envelope.At("class_name")
		return nil
	}}
	v, err := e.Encode([]layer{&Stack{Layers: []layer{&Whiten{}}}})
	check(t, err)
	wantJSON(t, v, `["Stack"]`)
	if want := []string{"Gain", "Gain", "Stack", "Whiten", "Stack"}; !slices.Equal(seen, want) {
		t.Errorf("the hooks saw %v, want %v", seen, want)
	}
}

func TestClassHooks(t *testing.T) {
	type hooked interface{ layer }
	MustRegister[hooked](&Dense{}, Class{
		Module: "keras.layers",
		Decode: func(d *Decoder, config Value) (any, error) {
			x := &Dense{}
			return x, d.Decode(config, &x.Units)
		},
		Encode: func(e *Encoder, x any) (Value, error) { return e.Encode(x.(*Dense).Units) },
	})
	MustRegister[hooked](&Gain{}, Class{
		Package: "Mine",
		BeforeDecode: func(config *Value) error {
			if len(config.Fields) == 0 {
				return errHook
			}
			config.Fields[0].Key = "factor"
			return nil
		},
		AfterEncode: func(_ any, config *Value) error {
			config.Fields[0].Key = "gain"
			return nil
		},
	})
	source := parse(t, "[{Dense: 4}, {Gain: {gain: 3}}]")
	got, err := DecodeAs[[]hooked](nil, source)
	check(t, err)
	wantJSON(t, source, `[{"Dense":4},{"Gain":{"gain":3}}]`)
	v, err := new(Encoder).Encode(got)
	check(t, err)
	wantJSON(t, ListOf(v.Items[0].At("config"), v.Items[1].At("config")), `[4,{"gain":3.0}]`)

	_, err = DecodeAs[[]hooked](nil, parse(t, "- Dense: x\n- Dense: -1\n- Gain"))
	wantError(t, err,
		`run.yaml:1: item[0] (Dense): the value must be a whole number, not "x"`,
		"run.yaml:2: item[1] (Dense): units must be at least 1, not -1",
		"run.yaml:3: item[2] (Gain): the hook objects")
	if !errors.Is(err, errHook) {
		t.Error("the hook's error is lost")
	}
}

func TestErrorsWithoutPositionsNameThePath(t *testing.T) {
	_, err := DecodeAs[layer](nil, MapOf(F("Dense", MapOf(F("name", Str("dense_1")), F("units", Int(1)), F("lora_rank", Int(4))))))
	wantError(t, err, `layer "dense_1" (Dense): lora_rank is not supported: it can only be null, not 4`)
}

func TestRegisterRefuses(t *testing.T) {
	wantErrorWith(t, Register[layer](&Gain{}, Class{Name: "Dense"}), `the name "Dense" belongs to *codec.Dense`)
	wantErrorWith(t, Register[layer](&base{}, Class{Aliases: []string{"Gain"}}), `the name "Gain" belongs to`)
	wantErrorWith(t, Register[layer](nil, Class{}), "must be a pointer to a struct")
	wantErrorWith(t, Register(&Gain{}, Class{}), "is not one")
	wantErrorWith(t, Register[layer](&struct{ base }{}, Class{}), "needs a name")
	check(t, Register[layer](&Gain{}, Class{Package: "Mine"}))

	var names []string
	for _, class := range Classes[layer]() {
		names = append(names, class.Name)
	}
	if want := []string{"Dense", "Gain", "InputLayer", "Stack", "Whiten"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}

func TestArguments(t *testing.T) {
	class, _ := ClassOf(&Dense{})
	got := map[string]string{}
	for _, a := range class.Arguments() {
		got[a.Key] = fmt.Sprintf("%s %s %v %v %v %v", a.Field, a.Default.JSON(), a.Bounds, a.Required, a.Fixed, a.Ignored)
	}
	for key, want := range map[string]string{
		"name":               "Name null map[] false false false",
		"units":              "Units 0 map[min:1] true false false",
		"kernel_initializer": `KernelInitializer "glorot_uniform" map[] false false false`,
		"rank":               " 2 map[] false true false",
		"implementation":     " null map[] false false true",
	} {
		if got[key] != want {
			t.Errorf("%s: got %q, want %q", key, got[key], want)
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	type busy interface{ optimizer }
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			name := fmt.Sprint("Adam", i)
			err := Register[busy](&Adam{}, Class{Name: name})
			x, decodeErr := DecodeAs[busy](nil, Str(name))
			_, encodeErr := new(Encoder).Encode([]any{x, Filled(&Dense{})})
			if err = errors.Join(err, decodeErr, encodeErr); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}
