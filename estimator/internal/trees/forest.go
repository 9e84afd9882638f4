// Package trees is gradient boosting over histograms: the training, the forest and its file.
package trees

import "math"

// The limits of a forest, in training and in a file.
const (
	MaxDepth    = 64
	MaxOutputs  = 1 << 16
	maxFeatures = 1 << 20
	// missingBin follows the bins that a feature's values can have.
	missingBin = 255
)

// Loss is what a forest's scores minimize.
type Loss uint8

// The losses. Softmax has a score for each class, and the others have one.
const (
	SquaredError Loss = iota
	Logistic
	Softmax
)

// Forest is a sum of trees. Each round of boosting adds one for each output.
type Forest struct {
	Columns []Column
	// Target is the column that was predicted, and Classes its values if they are text.
	Target  string
	Classes []string
	Loss    Loss
	// Bias is the score of each output before any tree.
	Bias  []float32
	Trees []Tree
}

// Tree has its nodes level by level, the root first.
type Tree []Node

// Node is a split or a leaf.
type Node struct {
	// Categories, if set, are those that go left. Otherwise values up to Threshold do.
	Categories *Set
	Threshold  float32
	// Left is the first of the two children, or 0 for a leaf.
	Left    int32
	Feature int32
	// Gain is by how much a split has lowered the loss.
	Gain float32
	// Value is a leaf's score, and Leaf its number among those of the tree.
	Value       float32
	Leaf        uint16
	MissingLeft bool
}

// MaxLeaves is the most that a tree can number.
const MaxLeaves = math.MaxUint16 + 1

// Set is a set of bins.
type Set [4]uint64

// Has reports whether a bin is in the set.
func (s *Set) Has(bin uint8) bool { return s[bin>>6]>>(bin&63)&1 != 0 }

func (s *Set) add(bin uint8) { s[bin>>6] |= 1 << (bin & 63) }

// Rounds returns how many rounds of boosting the forest has had.
func (f *Forest) Rounds() int { return len(f.Trees) / len(f.Bias) }

// Depth returns the most splits on the way to a leaf.
func (t Tree) Depth() (depth int) {
	for start, end := 0, 1; end < len(t); depth++ {
		children := 0
		for _, n := range t[start:end] {
			if n.Left != 0 {
				children += 2
			}
		}
		start, end = end, end+children
	}
	return depth
}

// Importances returns each column's share of the gain of all splits. With no split, all are 0.
func (f *Forest) Importances() map[string]float64 {
	shares, total := map[string]float64{}, 0.0
	for _, c := range f.Columns {
		shares[c.Name] = 0
	}
	columns := f.featureColumns()
	for _, tree := range f.Trees {
		for _, n := range tree {
			// A split that lost may be kept for the sake of those below it.
			if n.Left != 0 && n.Gain > 0 {
				shares[columns[n.Feature].Name] += float64(n.Gain)
				total += float64(n.Gain)
			}
		}
	}
	for name := range shares {
		if total > 0 {
			shares[name] /= total
		}
	}
	return shares
}

// featureColumns returns the column of each feature.
func (f *Forest) featureColumns() (columns []*Column) {
	for i := range f.Columns {
		for range f.Columns[i].Width {
			columns = append(columns, &f.Columns[i])
		}
	}
	return columns
}
