package trees

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/internal/cpu/parallel"
)

var (
	onePool = parallel.NewPool(1)
	usual   = Options{LearningRate: 0.3, MaxLeaves: 12, MaxDepth: MaxDepth, MinLeafRows: 5, MaxBins: 255}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newForest(loss Loss, e *Examples, columns ...Column) *Forest {
	outputs := 1
	if loss == Softmax {
		outputs = int(slices.Max(e.Targets)) + 1
	}
	return &Forest{Columns: columns, Loss: loss, Bias: Bias(loss, outputs, e)}
}

func boost(tb testing.TB, b *Booster, rounds int) *Forest {
	tb.Helper()
	for range rounds {
		if err := b.Round(); err != nil {
			tb.Fatal(err)
		}
	}
	return b.forest
}

// mixed returns rows of numbers and then one category. Some of each are missing, and a few numbers are infinite.
func mixed(rows, numbers int) (Examples, []Column) {
	random := rand.New(rand.NewPCG(1, 2))
	e := Examples{Features: Matrix{Rows: rows, Features: numbers + 1, Values: make([]float32, rows*(numbers+1))}}
	for i := range rows {
		row := e.Features.row(i)
		for j := range numbers {
			row[j] = float32(random.NormFloat64())
		}
		row[numbers] = float32(min(random.IntN(30), random.IntN(30)))
		signal := float64(row[0]*row[1]) + float64(int(row[numbers])%3) + random.NormFloat64()/2
		e.Targets = append(e.Targets, float32(min(max(math.Round(signal), 0), 2)))
		row[random.IntN(len(row))] = []float32{missing, row[numbers]}[min(random.IntN(4), 1)]
		if i%97 == 0 {
			row[0] = float32(math.Inf(i%2 - 1))
		}
	}
	category := Column{Name: "kind", Kind: Text, Width: 1}
	for i := range 30 {
		category.Texts = append(category.Texts, fmt.Sprint("k", i))
	}
	return e, []Column{{Name: "x", Width: numbers}, category}
}

func TestAgainstScikitLearn(t *testing.T) {
	var recorded struct {
		Features []float32
		Cases    []struct {
			Loss             Loss
			Targets, Weights []float32
			Want             []float64
		}
	}
	if err := json.Unmarshal(must(os.ReadFile("testdata/sklearn.json")), &recorded); err != nil || len(recorded.Cases) != 3 {
		t.Fatal(err)
	}
	x := Matrix{Rows: len(recorded.Features) / 3, Features: 3, Values: recorded.Features}
	for i, value := range x.Values {
		if value < 0 {
			x.Values[i] = missing
		}
	}
	for _, c := range recorded.Cases {
		e := Examples{Features: x, Targets: c.Targets, Weights: c.Weights}
		f := newForest(c.Loss, &e, Column{Name: "x", Width: 2}, Column{Name: "k", Kind: Integer, Width: 1, Integers: []int64{0, 1, 2, 3, 4}})
		o := Options{LearningRate: 0.3, MaxLeaves: 6, MaxDepth: MaxDepth, MinLeafRows: 12, MaxBins: 255, L2: 0.5}
		got := boost(t, must(NewBooster(onePool, f, e, o)), 6).Walker().Scores(onePool, x)
		for row := range slices.Chunk(got, len(f.Bias)) {
			if c.Loss == Softmax {
				softmax(row, row)
			}
		}
		for i, want := range c.Want {
			if math.Abs(got[i]-want) > 1e-5 {
				t.Errorf("loss %d: score %d is %v, but scikit-learn's is %v", c.Loss, i, got[i], want)
				break
			}
		}
	}
}

func TestTheSameTreesByAnyRoute(t *testing.T) {
	for _, numbers := range []int{3, 20} {
		e, columns := mixed(7000, numbers)
		start := func(threads int, f *Forest) *Booster {
			return must(NewBooster(parallel.NewPool(threads), cmp.Or(f, newForest(Softmax, &e, columns...)), e, usual))
		}
		plain := start(1, nil)
		want := must(boost(t, plain, 3).Encode())
		if !slices.Equal(plain.scores, plain.forest.Walker().Scores(onePool, e.Features)) {
			t.Error("thresholds on values and splits on bins put rows into different leaves")
		}
		cramped := start(1, nil)
		cramped.grower.mostKept = 1
		halfway := must(Decode(must(boost(t, start(1, nil), 1).Encode())))
		for route, f := range map[string]*Forest{
			"on 3 threads": boost(t, start(3, nil), 3), "with no room for histograms": boost(t, cramped, 3), "resumed from a file": boost(t, start(2, halfway), 2),
		} {
			if !bytes.Equal(must(f.Encode()), want) {
				t.Errorf("%d numbers: the trees differ %s", numbers, route)
			}
		}
	}
}

func TestPruning(t *testing.T) {
	// The target is x0 XOR x1, so no first split gains.
	e := Examples{Features: Matrix{Rows: 200, Features: 3}}
	for i := range 200 {
		a, b, c := i&1, i>>1&1, i>>2&1
		e.Features.Values = append(e.Features.Values, float32(a), float32(b), float32(c))
		e.Targets = append(e.Targets, float32(a^b))
	}
	leaves := func(pruning Pruning, cost float64) int {
		o := usual
		o.Pruning, o.Complexity = pruning, cost
		f := boost(t, must(NewBooster(onePool, newForest(SquaredError, &e, Column{Name: "x", Width: 3}), e, o)), 1)
		return (len(f.Trees[0]) + 1) / 2
	}
	// Each second split gains 100 rows * 0.25 / 2, and the three splits together 25.
	if got := []int{leaves(PrePruning, 0), leaves(PrePruning, 1), leaves(PostPruning, 8.3), leaves(PostPruning, 8.4)}; !slices.Equal(got, []int{1, 1, 4, 1}) {
		t.Errorf("on XOR: got %v leaves", got)
	}
	for i := range e.Targets {
		e.Targets[i] = float32(i&1) + float32(i>>1&1)/10 // gains of 25, and then twice 0.125
	}
	if got := []int{leaves(PrePruning, 0), leaves(PrePruning, 0.12), leaves(PrePruning, 0.13), leaves(PrePruning, 26)}; !slices.Equal(got, []int{4, 4, 2, 1}) {
		t.Errorf("on a sum: got %v leaves", got)
	}
}

func TestLeafValuesAndMissing(t *testing.T) {
	e := Examples{Features: Matrix{Rows: 30, Features: 1}}
	for i := range 30 {
		value, target := float32(i), float32(0)
		if i >= 20 {
			value, target = missing, 3
		}
		e.Features.Values, e.Targets = append(e.Features.Values, value), append(e.Targets, target)
	}
	o := usual
	o.LearningRate, o.L1, o.L2 = 1, 2, 8
	f := boost(t, must(NewBooster(onePool, newForest(SquaredError, &e, Column{Name: "x", Width: 1}), e, o)), 1)
	probes := Matrix{Rows: 3, Features: 1, Values: []float32{missing, 1e9, -5}}
	// The mean is 1, so the gradients sum to -20 and 20.
	present := 1 + float64(float32(-18.0/28))
	if got := f.Walker().Scores(onePool, probes); !slices.Equal(got, []float64{1 + 18.0/18, present, present}) {
		t.Errorf("got scores %v", got)
	}
	if got := f.Walker().Leaves(onePool, probes); !slices.Equal(got, []int32{1, 0, 0}) {
		t.Errorf("got leaves %v", got)
	}
}

func TestTheOrderOfColumnsBreaksNoTie(t *testing.T) {
	e := Examples{Features: Matrix{Rows: 20, Features: 2}}
	for i := range 20 {
		e.Features.Values, e.Targets = append(e.Features.Values, float32(i), float32(i)), append(e.Targets, float32(i/10))
	}
	a, b := Column{Name: "a", Width: 1}, Column{Name: "b", Width: 1}
	for _, columns := range [][]Column{{a, b}, {b, a}} {
		if got := boost(t, must(NewBooster(onePool, newForest(SquaredError, &e, columns...), e, usual)), 1).Importances(); got["a"] != 1 {
			t.Errorf("the importances are %v", got)
		}
	}
}

func TestLimitsOfATree(t *testing.T) {
	e, columns := mixed(1500, 3)
	o := usual
	o.MaxDepth, o.MinLeafRows, o.MaxLeaves = 3, 100, 100
	f := boost(t, must(NewBooster(onePool, newForest(SquaredError, &e, columns...), e, o)), 4)
	counts, deepest := map[[2]int]int{}, 0
	for i, leaf := range f.Walker().Leaves(onePool, e.Features) {
		counts[[2]int{i % 4, int(leaf)}]++
		deepest = max(deepest, f.Trees[i%4].Depth())
	}
	for leaf, rows := range counts {
		if rows < 100 {
			t.Errorf("leaf %v has %d rows", leaf, rows)
		}
	}
	if deepest != 3 {
		t.Errorf("the deepest tree has depth %d", deepest)
	}
}

func TestEdges(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	values := make([]float32, 10_000)
	for i := range values {
		if i%2 == 0 {
			values[i] = float32(random.NormFloat64())
		}
	}
	slices.Sort(values)
	s := scale{edges: findEdges(values, 50)}
	counts := make([]int, len(s.edges))
	for _, value := range values {
		bin := int(s.binOf(value))
		if counts[bin]++; value > s.edges[bin] || bin > 0 && value <= s.edges[bin-1] {
			t.Fatalf("%v is in bin %d of %v", value, bin, s.edges)
		}
	}
	if zeros := counts[s.binOf(0)]; zeros != 5000 || len(counts) != 50 || slices.Max(slices.Delete(slices.Sorted(slices.Values(counts)), 49, 50)) > 200 {
		t.Errorf("the bins have %v rows", counts)
	}
	next := math.Nextafter32(1, 2)
	if got := findEdges([]float32{1, next, math.Nextafter32(next, 2)}, 50); len(got) != 3 || got[0] != 1 || got[1] != next {
		t.Errorf("neighbouring floats have the edges %v", got)
	}
}

func TestDivergenceIsAnError(t *testing.T) {
	e, columns := mixed(200, 3)
	o := usual
	o.LearningRate = 1e30
	b := must(NewBooster(onePool, newForest(SquaredError, &e, columns...), e, o))
	if first, second := b.Round(), b.Round(); first != nil || !errors.Is(second, errDiverged) || len(b.forest.Trees) != 1 {
		t.Errorf("got %v and %v, and %d trees", first, second, len(b.forest.Trees))
	}
}

func smallFile(tb testing.TB) (*Forest, []byte) {
	tb.Helper()
	e, columns := mixed(300, 2)
	columns[1].Texts[0] = "\xff is no UTF-8"
	f := boost(tb, must(NewBooster(onePool, newForest(Softmax, &e, columns...), e, usual)), 1)
	f.Target, f.Classes = "y", []string{"a", "b", "c"}
	return f, must(f.Encode())
}

func sealed(body []byte) []byte {
	digest := sha256.Sum256(body)
	return slices.Concat(body, digest[:])
}

func TestFile(t *testing.T) {
	f, file := smallFile(t)
	if got := must(Decode(file)); !reflect.DeepEqual(got, f) {
		t.Errorf("read back %+v, not %+v", got, f)
	}
	body := file[:len(file)-sha256.Size]
	for i := range body {
		changed := slices.Clone(file)
		changed[i] ^= 0x40
		_, changedErr := Decode(changed)
		if _, cutErr := Decode(sealed(body[:i])); changedErr == nil || cutErr == nil {
			t.Fatalf("a file that is changed or cut at byte %d gave %v and %v", i, changedErr, cutErr)
		}
		useIfRead(t, changed[:len(body)])
	}
	body[len(magic)] = format + 1
	if _, err := Decode(sealed(body)); !errors.Is(err, ErrNewerFormat) {
		t.Errorf("a newer format gave %v", err)
	}
	chain := slices.Concat(Tree{{Left: 1}}, slices.Repeat(Tree{{Left: 1}, {}}, MaxDepth), Tree{{}, {}})
	if _, err := Decode(must((&Forest{Columns: f.Columns, Bias: []float32{0}, Trees: []Tree{chain}}).Encode())); err == nil || err.Error() != "a tree is too deep" {
		t.Errorf("a deep tree gave %v", err)
	}
}

// useIfRead requires that a forest which Decode accepts can be used, and is written as it was read.
func useIfRead(t *testing.T, body []byte) {
	t.Helper()
	file := sealed(body)
	f, err := Decode(file)
	if err != nil {
		return
	}
	x := Matrix{Rows: 2, Features: len(f.featureColumns())}
	x.Values = append(make([]float32, x.Features), slices.Repeat([]float32{missing}, x.Features)...)
	f.Walker().Scores(onePool, x)
	f.Importances()
	if !bytes.Equal(must(f.Encode()), file) {
		t.Fatal("the forest is written otherwise than it was read")
	}
}

// FuzzDecode seals what it is given, so that the checksum hides nothing.
func FuzzDecode(f *testing.F) {
	_, file := smallFile(f)
	f.Add(file[:len(file)-sha256.Size])
	f.Fuzz(useIfRead)
}

func BenchmarkRound(b *testing.B) {
	e, columns := mixed(100_000, 27)
	o := usual
	o.MaxLeaves = 31
	booster := must(NewBooster(parallel.NewPool(0), newForest(SquaredError, &e, columns...), e, o))
	for b.Loop() {
		boost(b, booster, 1)
	}
}

func TestScoresMustFitInMemory(t *testing.T) {
	f := &Forest{Loss: Softmax, Bias: make([]float32, MaxOutputs)}
	_, err := NewBooster(parallel.NewPool(1), f, Examples{Features: Matrix{Rows: 1 << 30, Features: 1}}, Options{})
	if err == nil || !strings.Contains(err.Error(), "for 65536 classes: it needs at least") {
		t.Errorf("got %v", err)
	}
}
