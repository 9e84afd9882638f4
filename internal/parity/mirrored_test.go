package parity

import (
	"archive/zip"
	"bytes"
	"flag"
	"hash/crc32"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
)

var everyCase = flag.Bool("every-case", false, "replay all cases on replicas, and not one in four")

// Batches of 8 rows divide unevenly among three replicas.
func TestRecordedCasesOnThreeReplicas(t *testing.T) {
	kind, _, _ := strings.Cut(*device, ":")
	devices := []string{kind + ":0", kind + ":1", kind + ":2"}
	eachCase(t, func(t *testing.T, in func(string) string) {
		t.Helper()
		if !*everyCase && crc32.ChecksumIEEE([]byte(t.Name()))%4 != 0 {
			t.Skip("not in the sample")
		}
		synchronize(t, in("model.keras"))
		model, batches := kit.Must(keras.Load(in("model.keras"), keras.LoadOptions{})), data.NPZ(in("data.npz"), data.FileOptions{}).Batch(8)
		got := numbers{}
		o := keras.PredictOptions{Strategy: distribute.Mirrored(devices...)}
		outputs, err := model.Predict(t.Context(), batches, o)
		kit.Check(t, err)
		for i, output := range outputs {
			got.add(model.OutputNames()[i], (*prim.Array)(output))
		}
		compare(t, got, arrays(t, in("predictions.npz")), outputTolerance)
		replayFit(t, in, recordIn(t, in), `{"strategy": "mirrored", "devices": ["`+strings.Join(devices, `", "`)+`"]}`, argali)
	})
}

// synchronize rewrites a model so that its BatchNormalization does on replicas what it did on Keras's one device.
func synchronize(t *testing.T, file string) {
	t.Helper()
	contents := kit.Must(os.ReadFile(file))
	from := kit.Must(zip.NewReader(bytes.NewReader(contents), int64(len(contents))))
	var rewritten bytes.Buffer
	to := zip.NewWriter(&rewritten)
	for _, member := range from.File {
		if member.Name != "config.json" {
			kit.Check(t, to.Copy(member))
			continue
		}
		config := unsynchronized.ReplaceAll(kit.Must(fs.ReadFile(from, member.Name)), []byte(`"synchronized": true`))
		kit.Must(kit.Must(to.Create(member.Name)).Write(config))
	}
	kit.Check(t, to.Close())
	kit.Check(t, os.WriteFile(file, rewritten.Bytes(), 0o600))
}

var unsynchronized = regexp.MustCompile(`"synchronized": *false`)
