package codec

import (
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"testing"
)

// percent is written as "12%".
type percent struct{ hundredths int }

func init() {
	RegisterType(func(d *Decoder, v Value) (p percent, err error) {
		return p, d.Decode(number(strings.TrimSuffix(v.Text, "%")), &p.hundredths)
	}, func(_ *Encoder, p percent) (Value, error) { return Str(Int(p.hundredths).Text + "%"), nil })
}

type everything struct {
	Flag    bool
	Small   int8
	Big     uint64
	Ratio   float32
	Scale   float64 `default:"1"`
	Text    string
	Token   *string
	Size    []int `default:"[2]" min:"1"`
	Axes    []int `list:"true"`
	Shape   []int `unknown:"true"`
	Padding [][]int
	Range   [2]float64
	Words   []string
	Weights map[int]float64
	Address netip.Addr
	Share   percent
	Inner   *Clipping
	Model   layer
	Extra   any `omit:"zero"`
	Hook    func()
	Skipped int `keras:"-"`
}

func TestScientificNotationAndMisspelledKey(t *testing.T) {
	run := decode[runFile](t, "optimizer:\n  Adam:\n    learning_rate: 5e-4")
	if got := run.Optimizer.(*Adam).LearningRate; got != 0.0005 {
		t.Errorf("learning_rate is %v", got)
	}
	_, err := DecodeAs[runFile](nil, parse(t, "optimizer:\n  Adam:\n    learnig_rate: 1"))
	wantError(t, err, `run.yaml:3: optimizer (Adam): unknown key "learnig_rate"; did you mean "learning_rate"?`)
}

func TestAllProblemsAreReportedAtOnce(t *testing.T) {
	_, err := DecodeAs[runFile](nil, parse(t, `layers:
  - Dense:
      name: d
      units: -3
      activation: rleu
      use_bias: null
      lora_rank: 4
  - Dense: {unit: 3, dtype: float16}
  - Dense
  - dense
  - Dense:
    units: 3
  - Dense: 3
  -
optimizer: {adam: {learning_rate: 0, beta_1: 1, clipnorm: 0}}
fit: {epochs: 2.5, class_weight: {a: 1, 1: x}}`))
	wantError(t, err,
		`run.yaml:4: layers[0] "d" (Dense): units must be at least 1, not -3`,
		`run.yaml:5: layers[0] "d" (Dense): activation must be linear, relu or tanh, not "rleu"; did you mean "relu"?`,
		`run.yaml:6: layers[0] "d" (Dense): use_bias must not be null; leave it out for the default, true`,
		`run.yaml:7: layers[0] "d" (Dense): lora_rank is not supported: it can only be null, not 4`,
		`run.yaml:8: layers[1] (Dense): dtype must be float32`,
		`run.yaml:8: layers[1] (Dense): unknown key "unit"; did you mean "units"?`,
		`run.yaml:9: layers[2] (Dense): units is required`,
		`run.yaml:10: layers[3]: unknown layer "dense"; did you mean "Dense"?`,
		`run.yaml:12: layers[4]: one layer takes one key, its class, but "Dense" has "units" beside it; indent arguments under the class`,
		`run.yaml:13: layers[5] (Dense): the arguments must be a map of keys and values, not 3`,
		`run.yaml:14: layers[6] must not be null`,
		`run.yaml:15: optimizer (Adam): learning_rate cannot be 0, which stands for the default, 0.001`,
		`run.yaml:15: optimizer (Adam): beta_1 must be below 1, not 1`,
		`run.yaml:15: optimizer (Adam): clipnorm must be above 0, not 0`,
		`run.yaml:16: fit.epochs must be a whole number, not 2.5`,
		`run.yaml:16: fit.class_weight: key "a" must be a whole number that fits int`,
		`run.yaml:16: fit.class_weight.1 must be a number, not "x"`)
}

func TestDecodeFieldTypes(t *testing.T) {
	for text, want := range map[string]everything{
		"{small: 3.0, big: 18446744073709551615}":                                 {Small: 3, Big: math.MaxUint64},
		"{size: 3, words: one, token: ''}":                                        {Size: []int{3}, Words: []string{"one"}, Token: new("")},
		"{shape: [null, 4], padding: [1, [2, 3]]}":                                {Shape: []int{-1, 4}, Padding: [][]int{{1}, {2, 3}}},
		"{text: null, flag: null, model: null}":                                   {},
		"{weights: {0: 1, '1': 2.5}, extra: [1]}":                                 {Weights: map[int]float64{0: 1, 1: 2.5}, Extra: []any{1}},
		"{share: 12%, address: '::1', inner: {}}":                                 {Share: percent{12}, Address: netip.IPv6Loopback(), Inner: &Clipping{}},
		"size: {class_name: __tuple__, config: {value: [3, 4]}}":                  {Size: []int{3, 4}},
		"range: {class_name: __numpy__, config: {value: [1, 2], dtype: float32}}": {Range: [2]float64{1, 2}},
	} {
		if got := decode[everything](t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s\ngot  %+v\nwant %+v", text, got, want)
		}
	}
}

func TestDecodeRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"flag: yes":                  `flag must be true or false, not "yes"`,
		"small: 128":                 "small must be a whole number that fits int8, not 128",
		"small: '1'":                 `small must be a whole number, not "1"`,
		"big: -1":                    "big must be a whole number that fits uint64, not -1",
		"big: .inf":                  "big must be a whole number that fits uint64, not Infinity",
		"ratio: 1e39":                "ratio must be a number that fits float32, not 1e+39",
		"text: 7":                    "text must be a string, not 7; put it in quotes if it is one",
		"size: [2, 0]":               "size must be at least 1, not 0",
		"axes: [null]":               "axes[0] must be a whole number, not null",
		"range: 1":                   "range must be a list of 2 values, not 1",
		"weights: [1]":               "weights must be a map, not [1]",
		"weights: {1: 1, '1.0': 2}":  "weights: key 1 is given twice",
		"share: 1.5%":                "share must be a whole number, not 1.5",
		"address: nowhere":           `address: ParseAddr("nowhere"): unable to parse IP`,
		"inner: 3":                   "inner must be a map of keys and values, not 3",
		"hook: f":                    "hook is a Go func(), which a file cannot set",
		"skipped: 1":                 `unknown key "skipped"`,
		"model: 3":                   "model: the layer must be a name or {Name: {arguments}}, not 3",
		"model: {Dense: {units: ~}}": "model (Dense): units is required, and must not be null",
	} {
		_, err := DecodeAs[everything](nil, parse(t, text))
		wantError(t, err, "run.yaml:1: "+want)
	}
	wantErrorWith(t, new(Decoder).Decode(Value{}, everything{}), "must be a pointer")
}

func TestDecodeWritesNoDefaults(t *testing.T) {
	got := decode[Dense](t, "{units: 2, activation: null, rank: [1, 2.0], implementation: 9}")
	if want := (Dense{Units: 2, Activation: "linear"}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestEncodeForms(t *testing.T) {
	v, err := new(Encoder).Encode(&everything{
		Ratio: 0.1, Axes: []int{1}, Shape: []int{-1}, Token: new(""), Share: percent{5}, Inner: &Clipping{}, Skipped: 1,
	})
	check(t, err)
	wantJSON(t, v, `{"flag":false,"small":0,"big":0,"ratio":0.1,"scale":1.0,"text":null,"token":"","size":2,"axes":[1],`+
		`"shape":[null],"padding":null,"range":[0.0,0.0],"words":null,"weights":null,"address":"","share":"5%",`+
		`"inner":{"clipnorm":null},"model":null}`)

	cycle := &Stack{}
	cycle.Layers = []layer{cycle}
	for want, x := range map[string]*everything{
		"hook holds a Go function, which cannot be saved":              {Hook: func() {}},
		"model: cannot save a *codec.base: its type is not registered": {Model: &base{}},
		"model: cannot save a nil *codec.Dense":                        {Model: (*Dense)(nil)},
		"extra is a Go chan int":                                       {Extra: make(chan int)},
		"extra is a Go codec.base with no exported fields":             {Extra: base{built: true}},
		"extra has keys of type float64":                               {Extra: map[float64]int{1: 1}},
		"contains itself":                                              {Model: cycle},
	} {
		_, err := new(Encoder).Encode(x)
		wantErrorWith(t, err, want)
	}
}

func randomList[T any](r *rand.Rand, element func() T) []T {
	list := make([]T, r.IntN(4))
	for i := range list {
		list[i] = element()
	}
	return list
}

func randomEverything(r *rand.Rand) *everything {
	pieces := []string{"a", " ", "\n", `"`, `\`, "é", "😀", "<<", "null", "1e3", ": ", "#", "\x00", "\u2028", "-", "\t", "true"}
	text := func() string {
		return strings.Join(randomList(r, func() string { return pieces[r.IntN(len(pieces))] }), "")
	}
	float := func() float64 { return r.NormFloat64() * math.Pow10(r.IntN(60)-30) }
	sizes := func() []int { return randomList(r, func() int { return 1 + r.IntN(9) }) }
	dense := func() layer {
		return Filled(&Dense{
			Name: text(), Units: 1 + r.IntN(99), UseBias: new(r.IntN(2) == 0), BiasInitializer: &Zeros{},
			KernelInitializer: Filled(&RandomUniform{Seed: new(r.Int64()), Minval: new(float())}),
		})
	}
	return &everything{
		Flag: r.IntN(2) == 0, Small: int8(r.IntN(256) - 128), Big: r.Uint64(), Ratio: float32(float()), Scale: float(),
		Text: text(), Token: new(text()), Size: sizes(), Axes: sizes(), Padding: randomList(r, sizes),
		Shape: randomList(r, func() int { return r.IntN(3) - 1 }), Range: [2]float64{float(), math.Inf(1)},
		Words: randomList(r, text), Weights: map[int]float64{r.IntN(9): float(), -1: 0}, Share: percent{r.IntN(100)},
		Model: &Stack{Layers: randomList(r, dense)}, Extra: map[string]any{text(): text()},
	}
}

func TestRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		want := randomEverything(r)
		encoded, err := new(Encoder).Encode(want)
		check(t, err)
		fromJSON, err := ParseJSON("config.json", encoded.JSON())
		check(t, err)
		for _, v := range []Value{fromJSON, parse(t, string(encoded.YAML()))} {
			got, err := DecodeAs[*everything](nil, v)
			check(t, err)
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("%s\ngot  %+v\nwant %+v", encoded.JSON(), got, want)
			}
		}
	}
}

func TestValidate(t *testing.T) {
	type dropout struct {
		Rate float64 `required:"true" min:"0" below:"1"`
		Rank int     `oneof:"1 2"`
	}
	cycle := &Stack{}
	cycle.Layers = []layer{cycle}
	for _, x := range []any{nil, &Adam{}, Dense{Units: 1}, &InputLayer{BatchShape: []int{-1, 2}}, &dropout{Rank: 1}, cycle} {
		check(t, Validate(x))
	}
	wantError(t, Validate(&Dense{Units: -3}), "units must be at least 1, not -3")
	wantError(t, Validate(&dropout{Rate: math.NaN()}), "rate must be at least 0, not NaN", "rank must be 1 or 2, not 0")
	wantError(t, Validate(&Stack{Layers: []layer{&Dense{Name: "d"}, (*Dense)(nil)}}),
		`layers[0] "d" (Dense): units is required`, "layers[1] is a nil *codec.Dense")
}

func TestBadTagsAreReported(t *testing.T) {
	for want, x := range map[string]any{
		`required can only be "true"`: &struct {
			A int `required:"yes"`
		}{},
		`parsing "one"`: &struct {
			A int `min:"one"`
		}{},
		"the default of a must be a whole number": &struct {
			A int `default:"x"`
		}{},
		`two fields with the key "a"`: &struct {
			A int
			B int `keras:"a"`
		}{},
		"key=value pairs": &struct {
			_ struct{} `fixed:"a"`
		}{},
	} {
		wantErrorWith(t, Validate(x), want)
		_, err := new(Encoder).Encode(x)
		wantErrorWith(t, err, want)
	}
}

func TestKeys(t *testing.T) {
	type keyed struct {
		Adam
		LearningRate                                     float64 `default:"0.5"`
		UseBias, L1, L1L2, UseEMA, EMAMomentum, ClassIDs bool
	}
	v, err := new(Encoder).Encode(keyed{})
	check(t, err)
	wantJSON(t, v, `{"beta_1":0.9,"clipnorm":null,"learning_rate":0.5,"use_bias":false,"l1":false,"l1_l2":false,`+
		`"use_ema":false,"ema_momentum":false,"class_ids":false}`)
}

func TestFilled(t *testing.T) {
	x := &Dense{base: base{built: true}, Units: 3, UseBias: new(false)}
	before, got := *x, Filled(x)
	want := &Dense{
		base: x.base, Units: 3, UseBias: new(false), Trainable: new(true), Activation: "linear",
		KernelInitializer: &GlorotUniform{}, BiasInitializer: &Zeros{},
	}
	if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(*x, before) {
		t.Errorf("got %+v from %+v", got, x)
	}
	*got.Trainable = false
	if !*Filled[Dense](nil).Trainable {
		t.Error("two copies share a default")
	}
}

func TestFieldOfAndCopyFields(t *testing.T) {
	src := &Dense{base: base{built: true}, Name: "d", Units: 3, Activation: "relu"}
	if name, ok := FieldOf[string](src, "Name"); !ok || name != "d" {
		t.Errorf("got %q, %v", name, ok)
	}
	if norm, ok := FieldOf[float64](Adam{Clip: Clipping{2}}, "Clipnorm"); !ok || norm != 2 {
		t.Errorf("got %v, %v", norm, ok)
	}
	for name, x := range map[string]any{"Units": src, "built": src, "Absent": src, "Name": (*Dense)(nil), "": nil} {
		if _, ok := FieldOf[bool](x, name); ok {
			t.Errorf("found the bool %q", name)
		}
	}
	var dst struct {
		base
		Name, Activation string
		Units            int
	}
	CopyFields(&dst, src)
	if dst.Name != "d" || dst.Units != 3 || dst.Activation != "" || dst.built {
		t.Errorf("got %+v", dst)
	}
}

func TestFingerprint(t *testing.T) {
	x := &everything{Token: new("a"), Size: []int{1, 2}, Weights: map[int]float64{1: 1, 2: 2}, Model: &Dense{}}
	for _, step := range []struct {
		field string
		edit  func()
	}{
		{"", func() { x.Token, x.Size = new("a"), []int{1, 2} }},
		{"", func() { x.Model.(*Dense).Units++ }},
		{"Token", func() { *x.Token = "b\nFlag=" }},
		{"Size", func() { x.Size[1]++ }},
		{"Weights", func() { x.Weights[2]++ }},
		{"Model", func() { x.Model = &Dense{} }},
		{"Hook", func() { x.Hook = func() {} }},
		{"Flag", func() { x.Flag = true }},
		{"Skipped", func() { x.Skipped++ }},
		{"Share", func() { x.Share.hundredths++ }},
	} {
		before := Fingerprint(x)
		step.edit()
		if got := Changed(before, Fingerprint(x)); got != step.field {
			t.Errorf("the changed field is %q, want %q", got, step.field)
		}
	}
	dense := &Dense{}
	before := Fingerprint(dense)
	if dense.built = true; Fingerprint(dense) != before {
		t.Error("unexported state counts as an edit")
	}
}
