package pretrained_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/argali-ml/argali/data"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/pretrained"
	"github.com/argali-ml/argali/layers"
)

// published serves a model, and returns its source, its first layer's weights and the count of requests.
func published(t *testing.T) (pretrained.Source, []float32, *atomic.Int32) {
	t.Helper()
	hidden := &layers.Dense{Name: "hidden", Units: 4}
	var file bytes.Buffer
	kit.Must(kit.Must(keras.NewSequential(keras.Input("x", 3), hidden, &layers.Dense{Units: 2})).WriteTo(&file))
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.URL.Path == "/base.keras" {
			_, _ = w.Write(file.Bytes())
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return pretrained.Source{From: server.URL + "/base.keras", SHA256: fmt.Sprintf("%X", sha256.Sum256(file.Bytes())), Cache: t.TempDir()},
		kit.Weights(keras.WeightsOf(hidden)), &requests
}

func TestALayerIsFrozenOrTrainedAndSavedWhole(t *testing.T) {
	source, weights, _ := published(t)
	for _, trainable := range []bool{false, true} {
		base := kit.Must(pretrained.Layer(t.Context(), source, pretrained.LayerOptions{Outputs: []string{"hidden"}, Trainable: &trainable}))
		model := kit.Must(keras.NewSequential(keras.Input("x", 3), base, &layers.Dense{Units: 1}))
		kit.Check(t, model.Compile(keras.CompileOptions{Loss: &losses.MeanSquaredError{}}))
		kit.Must(model.Fit(t.Context(), data.FromArrays(kit.Normal(1, 8, 3), kit.Normal(2, 8, 1)).Batch(4), keras.FitOptions{Progress: io.Discard}))
		var file bytes.Buffer
		kit.Must(model.WriteTo(&file))
		kit.Check(t, os.RemoveAll(source.Cache))
		inner := kit.Must(keras.LoadFrom(&file, keras.LoadOptions{})).Layers()[0]
		got := kit.Weights(keras.WeightsOf(inner))
		if !slices.Equal(got, kit.Weights(keras.WeightsOf(base))) || slices.Equal(got, weights) == trainable || keras.IsTrainable(inner) != trainable {
			t.Errorf("trainable %v: the weights went from %v to %v", trainable, weights, got)
		}
	}
}

func TestACutKeepsOnlyTheInputsThatItNeeds(t *testing.T) {
	a, b, c := keras.Input("a", 2), keras.Input("b", 3, 1), keras.Input("c", 2)
	sum := keras.Apply(&layers.Add{Name: "sum"}, c, a)
	states := b.Apply(&layers.LSTM{Name: "lstm", Units: 2, ReturnState: true})
	shared := &layers.Dense{Name: "shared", Units: 1}
	source := pretrained.Source{From: filepath.Join(t.TempDir(), "towers.keras")}
	kit.Check(t, kit.Must(keras.NewModel(keras.Tensors{a, b, c}, keras.Tensors{sum, states.Output(1), a.Apply(shared), c.Apply(shared)})).Save(source.From))
	for outputs, want := range map[string]string{"sum": "a c", "shared": "a c", "lstm": "b", "lstm sum": "a b c"} {
		tower := kit.Must(pretrained.Layer(t.Context(), source, pretrained.LayerOptions{Outputs: strings.Fields(outputs)}))
		if got := strings.Join(tower.InputNames(), " "); got != want {
			t.Errorf("cut at %s, it takes %s", outputs, got)
		}
	}
	var towers []*keras.Model
	for _, name := range []string{"left", "right"} {
		towers = append(towers, kit.Must(pretrained.Layer(t.Context(), source, pretrained.LayerOptions{Outputs: []string{"sum"}})))
		towers[len(towers)-1].Name = name
	}
	kit.Must(keras.NewModel(keras.Tensors{a, c}, keras.Tensors{keras.Apply(towers[0], a, c), keras.Apply(towers[1], c, a)}))

	if _, err := pretrained.Fetch(t.Context(), pretrained.Source{From: source.From + "x"}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestTheCacheIsCheckedAndSparesTheServer(t *testing.T) {
	source, _, requests := published(t)
	fetch := func(want int32) string {
		path := kit.Must(pretrained.Fetch(t.Context(), source))
		if got := requests.Swap(0); got != want {
			t.Errorf("%d requests, not %d", got, want)
		}
		return path
	}
	fetch(1)
	kit.Check(t, os.WriteFile(fetch(0), []byte("changed"), 0o666))
	source.From = fetch(1)
	if path := fetch(0); path != source.From {
		t.Errorf("the path %s became %s", source.From, path)
	}
}

func TestWhatIsRefusedLeavesNothingAndTellsNoSecret(t *testing.T) {
	good, _, _ := published(t)
	secret := strings.Replace(good.From, "://", "://me:4711@", 1) + "?token=4711"
	local, wrong := filepath.Join(t.TempDir(), "base.keras"), strings.Repeat("a", 64)
	kit.Check(t, os.WriteFile(local, nil, 0o666))
	for want, s := range map[string]pretrained.Source{
		"needs its sha256":                     {From: secret},
		"64 hexadecimal digits":                {From: secret, SHA256: "abc"},
		"not " + strings.ToLower(good.SHA256):  {From: secret, SHA256: wrong},
		"404":                                  {From: strings.Replace(secret, "base", "other", 1), SHA256: wrong},
		"only URLs of http":                    {From: strings.Replace(secret, "http", "ftp", 1), SHA256: wrong},
		"not valid":                            {From: strings.Replace(secret, "base", "%zz", 1), SHA256: wrong},
		local + ": the file's SHA-256 must be": {From: local, SHA256: wrong},
		"is a folder":                          {From: good.Cache, SHA256: wrong},
		"needs a path":                         {},
	} {
		s.Cache = good.Cache
		_, err := pretrained.Layer(t.Context(), s, pretrained.LayerOptions{})
		kit.WantError(t, err, want)
		if left := kit.Must(os.ReadDir(good.Cache)); len(left) > 0 || strings.Contains(fmt.Sprint(err), ":4711@") || strings.Contains(fmt.Sprint(err), "=4711") {
			t.Errorf("%v; the cache has %v", err, left)
		}
	}
	_, err := pretrained.Layer(t.Context(), good, pretrained.LayerOptions{Outputs: []string{"hiden"}})
	kit.WantError(t, err, good.From, "hiden")
}
