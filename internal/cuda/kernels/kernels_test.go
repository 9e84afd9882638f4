package kernels

import (
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/internal/prim"
)

func spread(from, to prim.Shape) Launch {
	return Move(to, Broadcast("float", from, to), Broadcast("float", to, to))
}

func TestCodeDoesNotDependOnTheBatch(t *testing.T) {
	full, last := spread(prim.Shape{10}, prim.Shape{128, 7, 1, 10}), spread(prim.Shape{10}, prim.Shape{5, 7, 1, 10})
	if full.Code != last.Code {
		t.Errorf("two kernels:\n%s\n%s", full.Code, last.Code)
	}
	// The count, two joined axes, and the steps of the operand that is not dense.
	if want := []int{350, 35, 10, 0, 1}; !slices.Equal(last.Sizes, want) || last.Blocks != 2 {
		t.Errorf("got %d blocks and sizes %v, want 2 and %v", last.Blocks, last.Sizes, want)
	}
}

func TestFarOffsetsAreWide(t *testing.T) {
	dense := Broadcast("float", prim.Shape{4}, prim.Shape{4})
	for stride, want := range map[int]string{3: "int", 1 << 28: "i64", -1 << 28: "i64"} {
		if code := Move(prim.Shape{4}, Operand{"float", []int{stride}}, dense).Code; !strings.Contains(string(code), "typedef "+want+" I;") {
			t.Errorf("a stride of %d does not use %s:\n%s", stride, want, code)
		}
	}
}

func TestEveryFoldEnds(t *testing.T) {
	for _, inner := range []int{1, 3} {
		for _, length := range []int{0, 1, 2, 5, 2049, 16385, 1 << 30} {
			passes := 1
			for _, left := Fold(prim.Add, prim.Float32, 1, length, inner); left != 1 && passes < 9; passes++ {
				_, left = Fold(prim.Add, prim.Float32, 1, left, inner)
			}
			if passes > 3 {
				t.Errorf("%d rows of %d take %d passes", length, inner, passes)
			}
		}
	}
}

func TestTheOrderOfKernelsLeavesTheSourceAsItIs(t *testing.T) {
	a, b := Iota(1).Code, spread(nil, prim.Shape{2}).Code
	if Source([]Code{a, b, a}) != Source([]Code{b, a}) {
		t.Error("the sources differ, so the cache would miss")
	}
}
