package data

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

// show writes out all of d, a line for each column.
func show(t *testing.T, d Dataset[Batch]) string {
	t.Helper()
	all, err := Collect(t.Context(), d)
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, c := range all.Columns {
		line := fmt.Sprint(c.Name, " ", c.Values)
		for i := range raw(c.Values).Size() {
			if c.Values.DType() == prim.String {
				line += " " + prim.Values[string](raw(c.Values))[i]
			} else {
				line += fmt.Sprint(" ", raw(c.Values).Float64(i))
			}
		}
		if c.Target {
			line += " (target)"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func TestBatchBindsStructs(t *testing.T) {
	type plan string
	type account struct {
		ID uint16 `keras:"id"`
	}
	type customer struct {
		account
		Age     *float64      `keras:"age"`
		Plan    plan          `keras:"plan"`
		Visits  int           `keras:"visits"`
		Photo   [2][2]uint8   `keras:"photo"`
		Spent   [][]float64   `keras:"spent"`
		Tokens  []int32       `keras:"tokens"`
		Vector  *engine.Array `keras:"vector"`
		Churned bool          `keras:"churn,target"`
		Note    map[int]int
		Secret  string `keras:"-"`
	}
	rows := []*customer{
		{account{1}, new(0.5), "a", -1, [2][2]uint8{{1, 2}, {3, 4}}, [][]float64{{1}, {2}}, []int32{5, 6}, array([]float32{7}, 1), true, nil, ""},
		{account{2}, nil, "b", 9, [2][2]uint8{{5, 6}, {7, 8}}, [][]float64{{3}, {4}}, []int32{7, 8}, array([]float32{8}, 1), false, nil, ""},
	}
	const want = `id int32(2,) 1 2
age float32(2,) 0.5 NaN
plan string(2,) a b
visits int64(2,) -1 9
photo uint8(2, 2, 2) 1 2 3 4 5 6 7 8
spent float32(2, 2, 1) 1 2 3 4
tokens int32(2, 2) 5 6 7 8
vector float32(2, 1) 7 8
churn bool(2,) 1 0 (target)`
	for size := 1; size <= 3; size++ {
		if got := show(t, FromSlice(rows).Batch(size)); got != want {
			t.Errorf("in batches of %d:\n%s\nwant:\n%s", size, got, want)
		}
	}
}

func batched[T any](rows ...T) Dataset[Batch] { return FromSlice(rows).Batch(2) }

func TestBatchOfOtherElements(t *testing.T) {
	type endless []endless
	type tagged struct {
		A *int `keras:"a"`
	}
	one, two := array([]int32{1}), array([]int32{2})
	a := Example{}.With("a", one)
	for want, d := range map[string]Dataset[Batch]{
		"x int64(3,) 4 5 6":                         batched(4, 5, 6),
		"x float32(1, 0, 3)":                        batched([][3]float32{}),
		"a int32(2,) 1 1\ny int32(2,) 2 1 (target)": batched(a.With("y", two), Example{}.With("y", two).With("a", one).With("y", one)),

		`element 1: column "x" is int64(1,), but in earlier rows it is int64(2,)`: batched([]int{1, 2}, []int{3}),
		`Collect failed on element 1: column "x" is int64(1,)`:                    batched([]int{1, 2}, []int{1, 2}, []int{3}),
		`column "a" is bool(), but in earlier rows it is int32()`:                 batched(a, a.With("a", array([]bool{true}))),
		`columns ["a" "b"], but earlier rows have ["a"]`:                          batched(a, a.With("b", one)),

		`column "a" has no values`: batched(a, a.With("a", nil)),
		"no columns":               batched(Example{}),
		"slices of length 1 and 2": batched([][]int{{1}, {2, 3}}),
		"too large for int64":      batched(uint64(math.MaxUint64)),
		"only a float or a":        batched(tagged{}),
		"that holds it is nil":     batched[*tagged](nil),
		"the array is nil":         batched[*engine.Array](nil),
		"not from data.endless":    batched(endless{}),
		"not from interface {}":    batched[any](1),
		"found the dataset empty":  batched[int](),
		"has no field with a tag":  batched(struct{ A int }{}),
		"field A of struct": batched(struct {
			A map[int]int `keras:"a"`
		}{}),
		"not exported": batched(struct {
			a int `keras:"a"`
		}{}),
		`not "a,label"`: batched(struct {
			A int `keras:"a,label"`
		}{}),
		`two fields tagged "a"`: batched(struct {
			tagged
			B int `keras:"a,target"`
		}{}),
	} {
		if got := show(t, d); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestShapesMayChangeBetweenBatches(t *testing.T) {
	var shapes []string
	for b, err := range batched([]int{1, 2}, []int{3, 4}, []int{5}).Read(t.Context(), Pass{Borrow: true}) {
		shapes = append(shapes, fmt.Sprint(b.Get("x"), err))
	}
	if got := fmt.Sprint(shapes); got != "[int64(2, 2) <nil> int64(1, 1) <nil>]" {
		t.Error(got)
	}
}

func TestABatchOfAStreamGrows(t *testing.T) {
	got := rowNumbers(t, elements(t, streamed(table(3000)).Batch(2500), Pass{})[0])
	if fmt.Sprint(got) != fmt.Sprint(upTo(2500)) {
		t.Errorf("the %d rows are not the first 2500", len(got))
	}
}
