package trees

import (
	"math"

	"github.com/argali-ml/argali/internal/cpu/parallel"
)

// Walker predicts with a forest as it was when the walker was made. It may serve several goroutines.
type Walker struct {
	bias        []float32
	trees       []Tree
	forks       [][]fork // by tree and node
	categorical []bool   // by feature
}

// fork is a node in a form that takes no branch to pass: which way a row goes cannot be predicted, and waiting to
// know costs more than the whole test. A row goes right if its value is above the threshold or its code is in the set.
type fork struct {
	right     Set
	threshold float32
	feature   int32
	left      int32
	// goesOn is 1 for each child that is no leaf.
	goesOn [2]uint8
}

// Walker returns one for the trees so far.
func (f *Forest) Walker() *Walker {
	w := &Walker{bias: f.Bias, trees: f.Trees}
	for _, c := range f.featureColumns() {
		w.categorical = append(w.categorical, c.Kind != Number)
	}
	for _, tree := range f.Trees {
		forks := make([]fork, len(tree))
		for i, n := range tree {
			if n.Left != 0 {
				forks[i] = newFork(n)
				forks[i].goesOn = [2]uint8{oneIf(tree[n.Left].Left != 0), oneIf(tree[n.Left+1].Left != 0)}
			}
		}
		w.forks = append(w.forks, forks)
	}
	return w
}

func newFork(n Node) fork {
	k := fork{threshold: n.Threshold, feature: n.Feature, left: n.Left}
	if n.Categories != nil {
		k.threshold = float32(math.Inf(1))
		for bin := range uint8(missingBin) {
			if !n.Categories.Has(bin) {
				k.right.add(bin)
			}
		}
	}
	if !n.MissingLeft {
		k.right.add(missingBin)
	}
	return k
}

func oneIf(condition bool) uint8 {
	if condition {
		return 1
	}
	return 0
}

// blockRows is how many rows go through one tree together, a level at a time, so that their waits for memory overlap.
const blockRows = 256

// eachBlock calls visit with the node of each row's leaf. The trees of a block come in order, on one thread.
func (w *Walker) eachBlock(pool *parallel.Pool, x Matrix, visit func(firstRow, tree int, nodes []int32)) {
	if len(w.trees) == 0 {
		return
	}
	pool.Run((x.Rows+blockRows-1)/blockRows, func(_, block int) {
		first := block * blockRows
		rows := min(blockRows, x.Rows-first)
		values := x.Values[first*x.Features:][:rows*x.Features]
		codes := w.codes(values)
		var nodes [blockRows]int32
		for tree, forks := range w.forks {
			if clear(nodes[:]); len(forks) > 1 {
				descend(forks, values, codes, rows, &nodes)
			}
			visit(first, tree, nodes[:rows])
		}
	})
}

// codes returns the bin of each category and of each missing value, and 0 for each number.
func (w *Walker) codes(values []float32) []uint8 {
	codes := make([]uint8, len(values))
	for row := 0; row < len(values); row += len(w.categorical) {
		for feature, categorical := range w.categorical {
			if value := values[row+feature]; math.IsNaN(float64(value)) {
				codes[row+feature] = missingBin
			} else if categorical {
				codes[row+feature] = uint8(value)
			}
		}
	}
	return codes
}

func descend(forks []fork, values []float32, codes []uint8, rows int, nodes *[blockRows]int32) {
	var moving [blockRows]uint8
	for row := range moving {
		moving[row] = uint8(row)
	}
	features := len(values) / rows
	for rows > 0 {
		kept := 0
		for _, row := range moving[:rows] {
			k := &forks[nodes[row]]
			cell := int(row)*features + int(k.feature)
			right := oneIf(values[cell] > k.threshold) | oneIf(k.right.Has(codes[cell]))
			nodes[row], moving[uint8(kept)] = k.left+int32(right), row
			kept += int(k.goesOn[right&1])
		}
		rows = kept
	}
}

// Scores returns the outputs of each row, before any sigmoid or softmax.
func (w *Walker) Scores(pool *parallel.Pool, x Matrix) []float64 {
	outputs := len(w.bias)
	scores := make([]float64, 0, x.Rows*outputs)
	for range x.Rows {
		for _, bias := range w.bias {
			scores = append(scores, float64(bias))
		}
	}
	w.eachBlock(pool, x, func(first, number int, nodes []int32) {
		tree, into := w.trees[number], scores[first*outputs+number%outputs:]
		for row, node := range nodes {
			into[row*outputs] += float64(tree[node].Value)
		}
	})
	return scores
}

// Leaves returns, for each row, the number of its leaf in each tree.
func (w *Walker) Leaves(pool *parallel.Pool, x Matrix) []int32 {
	leaves := make([]int32, x.Rows*len(w.trees))
	w.eachBlock(pool, x, func(first, tree int, nodes []int32) {
		for row, node := range nodes {
			leaves[(first+row)*len(w.trees)+tree] = int32(w.trees[tree][node].Leaf)
		}
	})
	return leaves
}
