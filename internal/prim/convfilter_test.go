package prim

import (
	"slices"
	"testing"
)

func TestConvFilterChecksGroups(t *testing.T) {
	window := Window{Size: []int{2}, Strides: []int{1}, Dilations: []int{1}, Same: true}
	in := []Type{{Float32, Shape{1, 5, 6}}, {Float32, Shape{1, 5, 4}}}
	if got, err := (ConvFilter{Window: window, Groups: 2}).Infer(in); err != nil || !slices.Equal(got.Shape, Shape{2, 3, 4}) {
		t.Errorf("2 groups: got %v, %v", got, err)
	}
	for _, groups := range []int{-1, 0, 3, 4} {
		if got, err := (ConvFilter{Window: window, Groups: groups}).Infer(in); err == nil {
			t.Errorf("%d groups of 6 channels and 4 filters: got %v, want an error", groups, got)
		}
	}
}
