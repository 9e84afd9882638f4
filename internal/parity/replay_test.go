package parity

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/format/hdf5"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/run/cli"
)

// The tolerances are those of tools/parity/check.py.
const (
	outputTolerance  = 1e-4
	historyTolerance = 5e-4
	weightTolerance  = 2e-3 // of the distance that training moved a weight
)

var device = flag.String("device", "cpu:0", "where the cases run")

type numbers map[string][]float64

// record is what Keras has logged for a case.
type record struct{ Evaluate, Fit, History json.RawMessage }

func recordIn(t *testing.T, in func(string) string) (r record) {
	t.Helper()
	kit.Check(t, json.Unmarshal(kit.Must(os.ReadFile(in("expected.json"))), &r))
	return r
}

func TestRecordedCases(t *testing.T) { eachCase(t, replay) }

func eachCase(t *testing.T, test func(t *testing.T, in func(string) string)) {
	t.Helper()
	root := unpack(t)
	cases := kit.Must(filepath.Glob(filepath.Join(root, "*", "*")))
	if len(cases) == 0 {
		t.Fatal("the archive holds no cases")
	}
	for _, folder := range cases {
		t.Run(kit.Must(filepath.Rel(root, folder)), func(t *testing.T) {
			t.Parallel()
			test(t, func(name string) string { return filepath.Join(folder, name) })
		})
	}
}

func replay(t *testing.T, in func(string) string) {
	t.Helper()
	expected, model, rows := recordIn(t, in), in("model.keras"), in("data.npz")

	argali(t, "predict", model, rows, "--batch-size", "8", "--device", *device, "--out", in("ours.npz"))
	compare(t, arrays(t, in("ours.npz")), arrays(t, in("predictions.npz")), outputTolerance)
	compare(t, logs(t, argali(t, "evaluate", model, rows, "--batch-size", "8", "--device", *device, "--json")), logs(t, expected.Evaluate), outputTolerance)
	replayFit(t, in, expected, `{"devices": ["`+*device+`"]}`, argali)
}

func replayFit(t *testing.T, in func(string) string, expected record, distribute string, argali func(*testing.T, ...string) []byte) {
	t.Helper()
	if expected.Fit == nil {
		return
	}
	run := `{"model": {"from": "model.keras"}, "data": {"train": {"npz": "data.npz"}}, "distribute": ` + distribute + `, "fit": ` + string(expected.Fit) + "}"
	kit.Check(t, os.WriteFile(in("run.yaml"), []byte(run), 0o600))
	argali(t, "train", in("run.yaml"), "--set", "output="+in("run"))
	compare(t, logs(t, kit.Must(os.ReadFile(in("run/history.json")))), logs(t, expected.History), historyTolerance)
	start, got := variables(t, in("model.keras")), variables(t, in("run/model.keras"))
	for name, want := range variables(t, in("trained.keras")) {
		scale := norm(want)
		if strings.HasPrefix(name, "layers/") {
			scale = distance(want, start[name])
		}
		wantNear(t, name, got[name], want, weightTolerance*scale)
	}
}

func argali(t *testing.T, args ...string) []byte {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if status := cli.Run(t.Context(), args, &stdout, &stderr); status != 0 {
		t.Fatalf("argali %s: status %d: %s", args[0], status, &stderr)
	}
	return stdout.Bytes()
}

func compare(t *testing.T, got, want numbers, tolerance float64) {
	t.Helper()
	if a, b := slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)); !slices.Equal(a, b) {
		t.Fatalf("has %v, Keras has %v", a, b)
	}
	for name := range want {
		wantNear(t, name, got[name], want[name], tolerance*norm(want[name]))
	}
}

func wantNear(t *testing.T, name string, got, want []float64, allowed float64) {
	t.Helper()
	allowed += 1e-6*norm(want) + 2e-7*math.Sqrt(float64(len(want))) // float32's rounding
	if len(got) != len(want) {
		t.Errorf("%s: %d values, Keras has %d", name, len(got), len(want))
	} else if off := distance(got, want); !(off <= allowed) {
		t.Errorf("%s: off by %.3g, allowed %.3g", name, off, allowed)
	}
}

func distance(a, b []float64) float64 {
	sum := 0.0
	for i := range a {
		sum += (a[i] - b[i]) * (a[i] - b[i])
	}
	return math.Sqrt(sum)
}

func norm(a []float64) float64 { return distance(a, make([]float64, len(a))) }

func arrays(t *testing.T, file string) numbers {
	t.Helper()
	found := numbers{}
	for _, column := range kit.Must(data.Collect(t.Context(), data.NPZ(file, data.FileOptions{}).Batch(1000))).Columns {
		found.add(column.Name, (*prim.Array)(column.Values))
	}
	return found
}

func (n numbers) add(name string, values *prim.Array) {
	name += values.Shape().String()
	for i := range values.Size() {
		n[name] = append(n[name], values.Float64(i))
	}
}

// logs flattens each entry of a JSON object into a list of numbers.
func logs(t *testing.T, text []byte) numbers {
	t.Helper()
	var entries map[string]json.RawMessage
	kit.Check(t, json.Unmarshal(text, &entries))
	found := numbers{}
	for name, entry := range entries {
		var values []float64
		kit.Check(t, json.Unmarshal([]byte("["+strings.NewReplacer("[", "", "]", "").Replace(string(entry))+"]"), &values))
		found[name] = values
	}
	return found
}

// variables reads the weights and the optimizer's state by their paths in the file, not through Load,
// in which a mistaken path would cancel out.
func variables(t *testing.T, file string) numbers {
	t.Helper()
	archive := kit.Must(zip.OpenReader(file))
	defer func() { kit.Check(t, archive.Close()) }()
	root := kit.Must(hdf5.Decode(kit.Must(fs.ReadFile(archive, "model.weights.h5"))))
	found := numbers{}
	var visit func(prefix string, group *hdf5.Group)
	visit = func(prefix string, group *hdf5.Group) {
		if group == nil {
			return
		}
		for name, inner := range group.Groups {
			visit(path.Join(prefix, name), inner)
		}
		for name, d := range group.Datasets {
			if decode := decoders[d.Type]; decode != nil {
				for element := range slices.Chunk(d.Data, d.Type.Size()) {
					found[path.Join(prefix, name)] = append(found[path.Join(prefix, name)], decode(element))
				}
			}
		}
	}
	visit("layers", root.Group("layers"))
	visit("optimizer", root.Group("optimizer"))
	return found
}

var decoders = map[hdf5.Type]func([]byte) float64{
	hdf5.Float32: func(b []byte) float64 { return float64(math.Float32frombits(binary.LittleEndian.Uint32(b))) },
	hdf5.Int32:   func(b []byte) float64 { return float64(int32(binary.LittleEndian.Uint32(b))) },
	hdf5.Int64:   func(b []byte) float64 { return float64(int64(binary.LittleEndian.Uint64(b))) },
}

func unpack(t *testing.T) string {
	t.Helper()
	root := t.TempDir()
	archive := tar.NewReader(bzip2.NewReader(bytes.NewReader(kit.Must(os.ReadFile("testdata/cases.tar.bz2")))))
	for {
		member, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return root
		}
		kit.Check(t, err)
		file := filepath.Join(root, member.Name)
		kit.Check(t, os.MkdirAll(filepath.Dir(file), 0o700))
		kit.Check(t, os.WriteFile(file, kit.Must(io.ReadAll(archive)), 0o600))
	}
}
