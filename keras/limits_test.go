package keras_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/argali-ml/argali/internal/format/hdf5"
	"github.com/argali-ml/argali/internal/guard"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
)

func megabytesAllocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) >> 20
}

func classJSON(class, arguments string) string {
	return `{"class_name":"` + class + `","config":{` + arguments + `}}`
}

func chainJSON(shape string, layers ...string) string {
	return classJSON("Sequential", `"build_input_shape":[null,`+shape+`],"layers":[`+strings.Join(layers, ",")+`]`)
}

func withKey(envelope, key, value string) string {
	return `{"` + key + `":` + value + "," + envelope[1:]
}

func sharedJSON(id int, envelope string) string {
	return withKey(envelope, "shared_object_id", strconv.Itoa(id))
}

func mentionJSON(id int) string { return sharedJSON(id, `{"class_name":"Sequential"}`) }

func listed(n int, item func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ",")
}

func repeated(n int, item string) string { return strings.Repeat(item+",", n-1) + item }

func wrapped(times int, inner string, wrap func(level int, inner string) string) string {
	for level := range times {
		inner = wrap(level, inner)
	}
	return inner
}

func weightsFile(root *hdf5.Group) string {
	var file strings.Builder
	kit.Must(0, hdf5.Encode(&file, root))
	return file.String()
}

// fileOf returns a compressed file without weights. more has the names and contents of other members.
func fileOf(config string, more ...string) []byte {
	members := map[string]string{"config.json": config, "model.weights.h5": weightsFile(&hdf5.Group{})}
	for pair := range slices.Chunk(more, 2) {
		members[pair[0]] = pair[1]
	}
	return zipOf(members)
}

func TestFilesPastALimitAreRefusedInLittleMemory(t *testing.T) {
	identity := classJSON("Identity", "")
	plain := chainJSON("1", identity)
	one := func(shape, class, arguments string) []byte {
		return fileOf(chainJSON(shape, classJSON(class, arguments)))
	}
	metrics := func(list string) []byte {
		return fileOf(withKey(plain, "compile_config", `{"loss":"mse","metrics":[`+list+`]}`))
	}
	distributed := func(_ int, inner string) string { return classJSON("TimeDistributed", `"layer":`+inner) }
	normalization := classJSON("BatchNormalization", "")
	multiplying := wrapped(8, sharedJSON(0, plain), func(level int, inner string) string {
		return sharedJSON(level+1, chainJSON("1", inner, repeated(12, chainJSON("1", mentionJSON(level)))))
	})
	linked := listed(100, func(i int) string { return sharedJSON(i+1, chainJSON("1", mentionJSON(i))) })
	ported := func(outputs int) []byte {
		return fileOf(classJSON("Functional", `"layers":[`+classJSON("InputLayer", `"name":"x","batch_shape":[null,1]`)+
			`],"input_layers":["x",0,0],"output_layers":[`+repeated(outputs, `["x",0,0]`)+"]"))
	}
	deep := &hdf5.Group{}
	bottom := deep.Create(strings.Repeat(strings.Repeat("g", 1000)+"/", 100))
	for i := range 5000 {
		bottom.Set(strconv.Itoa(i), &hdf5.Dataset{Type: hdf5.Uint8, Data: []byte{0}})
	}
	const vocabulary = "assets/layers/integer_lookup/vocabulary.txt"

	for name, c := range map[string]struct {
		file      []byte
		phrase    string
		megabytes uint64
	}{
		"weights bomb":     {fileOf(plain, "model.weights.h5", strings.Repeat("\x00", 65<<20)), "unpacks to more than", 2},
		"text bomb":        {fileOf(plain + strings.Repeat(" ", 17<<20)), "config.json unpacks to", 2},
		"escaping path":    {fileOf(plain, "assets/../../vocabulary.txt", "x"), "leads out of the archive", 2},
		"JSON values":      {fileOf(plain, "metadata.json", "["+repeated(1<<20, "0")+"]"), "has 1048577 values", 4},
		"JSON nesting":     {fileOf(strings.Repeat("[", 1000)), "nested more than 500", 2},
		"vocabulary lines": {fileOf(chainJSON("1", classJSON("IntegerLookup", "")), vocabulary, strings.Repeat("\n", 1<<20)), "has 1048577 values", 4},
		"vocabulary path":  {one("1", "IntegerLookup", `"vocabulary":"words.txt"`), "must hold its own", 2},

		"layers":         {fileOf(chainJSON("1", repeated(50_001, "0"))), "more than 50000 layers", 60},
		"keys":           {one("1", "Identity", listed(10_001, func(i int) string { return fmt.Sprintf(`"k%d":0`, i) })), "has 10001 keys", 16},
		"name":           {one("1", "Identity", `"name":"`+strings.Repeat("n", 1025)+`"`), "has 1025 bytes", 2},
		"outputs":        {ported(10_001), "more than 10000", 32},
		"metrics":        {metrics(repeated(10_001, `"mae"`)), "more than 10000 metrics", 200},
		"nesting":        {fileOf(wrapped(40, plain, func(_ int, inner string) string { return chainJSON("1", inner) })), "more than 32 deep", 2},
		"short nesting":  {fileOf(chainJSON("1", distributed(0, strings.Repeat(`{"TimeDistributed":{"layer":`, 200)+"0"+strings.Repeat("}}", 200)))), "more than 32 deep", 4},
		"shared nesting": {fileOf(chainJSON("1", sharedJSON(0, plain), linked)), "more than 32 deep", 2},
		"shared cycle":   {fileOf(chainJSON("1", sharedJSON(1, chainJSON("1", mentionJSON(1))))), "contains itself", 2},
		"mistakes":       {one("1", "Reshape", `"name":"`+strings.Repeat("n", 1000)+`","target_shape":[`+repeated(50_000, `""`)+"]"), "too many problems", 60},
		"extra arrays":   {fileOf(plain, "model.weights.h5", weightsFile(deep)), "too many problems", 32},

		"weight":       {one("40000", "Dense", `"units":40000`), "larger than the file", 2},
		"connections":  {one("20000,1", "LocallyConnected1D", `"filters":1,"kernel_size":1,"implementation":2`), "larger than the file", 2},
		"window":       {one("9,1", "LocallyConnected1D", `"filters":1,"kernel_size":2000000000,"implementation":2,"padding":"same"`), "too long", 2},
		"state":        {fileOf(strings.Replace(chainJSON("1,1", classJSON("SimpleRNN", `"units":1,"stateful":true`)), "null", "1000000000", 1)), "states have more than", 2},
		"input":        {one("4000000000,4000000000", "Flatten", ""), "more than 4294967296 elements", 2},
		"tensor":       {one("1,1,1", "UpSampling2D", `"size":[100000,100000]`), "more than 4294967296 elements", 2},
		"axes":         {one("1", "Reshape", `"target_shape":[`+repeated(40, "1")+"]"), "has 41 axes", 2},
		"buckets":      {fileOf(chainJSON("1", repeated(100, classJSON("IntegerLookup", `"num_oov_indices":1000000`)))), "too much work", 2},
		"padded idf":   {one("1", "IntegerLookup", `"output_mode":"tf_idf","pad_to_max_tokens":true,"max_tokens":2000000000`), "too much work", 2},
		"iterations":   {one("1", "SpectralNormalization", `"power_iterations":2000000000,"layer":`+classJSON("Dense", `"units":1`)), "too much work", 2},
		"thresholds":   {metrics(classJSON("AUC", `"num_thresholds":2000000000`)), "too much work", 2},
		"top k":        {metrics(classJSON("Precision", `"top_k":2000000000`)), "too much work", 2},
		"classes":      {metrics(classJSON("MeanIoU", `"num_classes":1000000`)), "too much work", 2},
		"steps":        {fileOf(chainJSON("2000000000,1", distributed(0, normalization))), "at most 65536 steps", 2},
		"nested steps": {fileOf(chainJSON("1000,1000,1", wrapped(2, normalization, distributed))), "tracing the model takes more", 200},
		"trials":       {fileOf(chainJSON(repeated(30, "1"), wrapped(28, identity, distributed))), "tracing the model takes more", 200},
		"sharing":      {fileOf(multiplying), "tracing the model takes more", 200},
	} {
		t.Run(name, func(t *testing.T) {
			var err error
			used := megabytesAllocatedBy(func() { _, err = loadBytes(c.file, keras.LoadOptions{}) })
			if t.Logf("refusing %d bytes took %d MiB", len(c.file), used); used > c.megabytes {
				t.Errorf("it may take %d", c.megabytes)
			}
			kit.WantError(t, err, c.phrase)
		})
	}
	if used := megabytesAllocatedBy(func() { kit.Must(loadBytes(ported(10_000), keras.LoadOptions{})) }); used > 64 {
		t.Errorf("loading the most outputs took %d MiB", used)
	}
}

func TestAVocabularyBeyondTheSpareValuesLoads(t *testing.T) {
	words := make([]int64, 600_000)
	for i := range words {
		words[i] = int64(i)
	}
	x := keras.InputWith(keras.InputOptions{Shape: []int{1}, DType: keras.Int64})
	loaded := reloaded(t, modelOf(x, x.Apply(&layers.IntegerLookup{Vocabulary: words})))
	if got := loaded.Layers()[0].(*layers.IntegerLookup).Vocabulary; !slices.Equal(got, words) {
		t.Errorf("got %d other words", len(got))
	}
}

// fuzzSeeds returns small files of all kinds of layer, wiring and asset.
func fuzzSeeds(f *testing.F) (files [][]byte) {
	f.Helper()
	for _, build := range wirings {
		files = append(files, savedBytes(f, build()))
	}
	for _, name := range kit.Must(filepath.Glob(fromKeras + "*.keras")) {
		files = append(files, kit.Must(os.ReadFile(name)))
	}
	return files
}

// wantSafeLoad loads a file that may be damaged. It must take little memory, and what loads must save.
func wantSafeLoad(t *testing.T, file []byte) {
	t.Helper()
	var m *keras.Model
	var err error
	if used := megabytesAllocatedBy(func() { m, err = loadBytes(file, keras.LoadOptions{}) }); used > 512 {
		t.Errorf("%d bytes took %d MiB", len(file), used)
	}
	if _, panicked := errors.AsType[*guard.PanicError](err); panicked {
		t.Error(err)
	} else if err == nil {
		reloaded(t, m)
	}
}

// FuzzLoad changes the members of a valid archive, since the checksums would hide all else.
func FuzzLoad(f *testing.F) {
	const vocabulary = "assets/layers/integer_lookup/vocabulary.txt"
	for _, file := range fuzzSeeds(f) {
		members := membersOf(file)
		f.Add(members["config.json"], members["model.weights.h5"], members["metadata.json"], "", "")
	}
	f.Add(chainJSON("1", classJSON("IntegerLookup", `"vocabulary_size":3,"output_mode":"count"`)), weightsFile(&hdf5.Group{}), "{}",
		"-1\n5\n7", `[{"output":"integer_lookup","column":"y","classes":["a","b","c"]}]`)
	f.Fuzz(func(t *testing.T, config, weights, metadata, tokens, targets string) {
		members := map[string]string{"config.json": config, "model.weights.h5": weights}
		for name, text := range map[string]string{"metadata.json": metadata, vocabulary: tokens, "assets/argali/targets.json": targets} {
			if text != "" {
				members[name] = text
			}
		}
		wantSafeLoad(t, zipOf(members))
	})
}

// FuzzConfigValues keeps the JSON valid, and puts others in the places of two of its values.
func FuzzConfigValues(f *testing.F) {
	var files []map[string]string
	for _, file := range fuzzSeeds(f) {
		files = append(files, membersOf(file))
	}
	slices.SortFunc(files, func(a, b map[string]string) int { return strings.Compare(a["config.json"], b["config.json"]) })
	for i := range files {
		f.Add(uint8(i), uint16(7*i), uint8(i), uint16(31*i), uint8(2*i))
	}
	f.Fuzz(func(t *testing.T, which uint8, first uint16, firstValue uint8, second uint16, secondValue uint8) {
		members := files[int(which)%len(files)]
		config := withOtherValue(members["config.json"], int(first), int(firstValue))
		if second%2 == 0 {
			config = withOtherValue(config, int(second/2), int(secondValue))
		}
		wantSafeLoad(t, fileOf(config, "model.weights.h5", members["model.weights.h5"]))
	})
}

// FuzzLoadWeights fills a model from a file of weights alone, or from an archive.
func FuzzLoadWeights(f *testing.F) {
	x := keras.Input("x", 3)
	m := modelOf(x, x.Apply(&layers.Dense{Units: 2}).Apply(&layers.BatchNormalization{}))
	kit.Check(f, m.Compile(keras.CompileOptions{Loss: &losses.MeanSquaredError{}}))
	file, path := savedBytes(f, m), filepath.Join(f.TempDir(), "m")
	f.Add(file)
	f.Add([]byte(membersOf(file)["model.weights.h5"]))
	f.Fuzz(func(t *testing.T, file []byte) {
		kit.Check(t, os.WriteFile(path, file, 0o600))
		before := fmt.Sprint(kit.Weights(keras.WeightsOf(m)))
		err := m.LoadWeights(path)
		if _, panicked := errors.AsType[*guard.PanicError](err); panicked {
			t.Fatal(err)
		}
		if err != nil && fmt.Sprint(kit.Weights(keras.WeightsOf(m))) != before {
			t.Fatalf("the weights changed in spite of: %v", err)
		}
	})
}
