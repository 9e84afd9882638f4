package trees

import (
	"cmp"
	"container/heap"

	"github.com/argali-ml/argali/internal/cpu/parallel"
)

// histogramBudget is the most bytes of histograms that leaves keep for their children to subtract from.
const histogramBudget = 512 << 20

// sprout is a node while its tree grows.
type sprout struct {
	// rows is its stretch of the grower's order.
	rows        []int32
	total       sums
	depth       int
	serial      int
	best        split
	histogram   histogram // nil once it is not needed, or where there was no room
	left, right *sprout
}

// frontier is a heap of the leaves that can be split, with the greatest gain on top.
type frontier []*sprout

func (f frontier) Len() int      { return len(f) }
func (f frontier) Swap(i, j int) { f[i], f[j] = f[j], f[i] }
func (f frontier) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(f[j].best.gain, f[i].best.gain), cmp.Compare(f[i].serial, f[j].serial)) < 0
}
func (f *frontier) Push(leaf any) { *f = append(*f, leaf.(*sprout)) }
func (f *frontier) Pop() any {
	last := (*f)[len(*f)-1]
	*f = (*f)[:len(*f)-1]
	return last
}

// grower grows one tree after another, the leaf with the greatest gain first.
type grower struct {
	judge
	*binned
	pool  *parallel.Pool
	pairs []pair
	// order has the numbers of the rows, those of a node together. spare is as long.
	order, spare []int32
	open         frontier
	sprouts      int
	// idle has the histograms that no leaf holds, and partial one for each further thread that fills one.
	idle, partial []histogram
	mostKept      int
	splits        [][2]split // by feature, of two siblings
	lefts         []int      // by thread
}

func newGrower(pool *parallel.Pool, b *binned, rows int, o *Options) *grower {
	return &grower{
		judge: judge{Options: o}, binned: b, pool: pool, pairs: make([]pair, rows),
		order: make([]int32, rows), spare: make([]int32, rows), mostKept: histogramBudget / tallyBytes / len(b.scales),
		splits: make([][2]split, len(b.scales)), lefts: make([]int, pool.Threads()),
	}
}

// grow returns the root of a tree for the pairs, which add up to total.
func (g *grower) grow(total sums) *sprout {
	for i := range g.order {
		g.order[i] = int32(i)
	}
	root := &sprout{rows: g.order, total: total}
	g.examine(root, nil, nil)
	for leaves := 1; len(g.open) > 0 && leaves < g.MaxLeaves; leaves++ {
		parent := heap.Pop(&g.open).(*sprout)
		g.divide(parent)
		small, large := parent.left, parent.right
		if len(small.rows) > len(large.rows) {
			small, large = large, small
		}
		switch {
		case leaves+1 == g.MaxLeaves || !g.maySplit(large):
			g.release(parent)
		case parent.histogram == nil:
			g.examine(small, nil, nil)
			g.examine(large, nil, nil)
		default:
			g.examine(small, large, parent.histogram)
		}
	}
	for _, leaf := range g.open {
		g.release(leaf)
	}
	g.open = g.open[:0]
	if g.Pruning == PostPruning {
		g.prune(root)
	}
	return root
}

func (g *grower) maySplit(s *sprout) bool {
	return s.depth < g.MaxDepth && len(s.rows)/2 >= g.MinLeafRows
}

func (g *grower) release(s *sprout) {
	if s.histogram != nil {
		g.idle, s.histogram = append(g.idle, s.histogram), nil
	}
}

// examine finds a leaf's best split from its rows, and that of any sibling from what is left of their parent's histogram.
func (g *grower) examine(leaf, sibling *sprout, parent histogram) {
	if len(g.idle) == 0 {
		g.idle = append(g.idle, make(histogram, len(g.scales)))
	}
	leaf.histogram, g.idle = g.idle[len(g.idle)-1], g.idle[:len(g.idle)-1]
	partial := g.fill(leaf)
	g.pool.Run(len(g.scales), func(_, feature int) {
		own, on := &leaf.histogram[feature], &g.scales[feature]
		for _, h := range partial {
			own.add(&h[feature], on.bins)
		}
		if g.splits[feature][0].found = false; g.maySplit(leaf) {
			g.splits[feature][0] = g.bestSplit(own, feature, on, leaf.total)
		}
		if sibling != nil {
			parent[feature].subtract(own, on.bins)
			g.splits[feature][1] = g.bestSplit(&parent[feature], feature, on, sibling.total)
		}
	})
	if g.offer(leaf, 0); sibling != nil {
		sibling.histogram = parent
		g.offer(sibling, 1)
	}
}

// fill tallies a leaf's rows. Where threads share the rows, it returns the histograms that are still to be added.
func (g *grower) fill(leaf *sprout) []histogram {
	const leastCells = 8192
	stripes := len(g.stripes)
	parts := max(1, min((g.pool.Threads()+stripes-1)/stripes, len(leaf.rows)*g.stripes[0].width/leastCells))
	if stripes > 1 && stripes < 4*g.pool.Threads() {
		// Stripes alone would seldom come out even.
		parts = max(parts, partsFor(g.pool, len(leaf.rows)))
	}
	for len(g.partial) < parts-1 {
		g.partial = append(g.partial, make(histogram, len(g.scales)))
	}
	g.pool.Run(stripes*parts, func(_, task int) {
		into, share := leaf.histogram, task/stripes
		if share > 0 {
			into = g.partial[share-1]
		}
		start, end := part(len(leaf.rows), parts, share)
		g.stripes[task%stripes].fill(into, g.scales, leaf.rows[start:end], g.pairs)
	})
	return g.partial[:parts-1]
}

// offer opens a leaf if its best split is worth making.
func (g *grower) offer(leaf *sprout, which int) {
	for _, feature := range g.byName {
		if s := &g.splits[feature][which]; s.found && (!leaf.best.found || s.gain > leaf.best.gain) {
			leaf.best = *s
		}
	}
	// Rows that all want the same value can still show a gain, by rounding.
	const rounding = 1e-12
	wanted := leaf.best.found && (g.Pruning == PostPruning || leaf.best.gain > g.Complexity+rounding*g.worth(leaf.total))
	if !wanted || len(g.open) >= g.mostKept {
		g.release(leaf)
	}
	if wanted {
		g.sprouts++
		leaf.serial = g.sprouts
		heap.Push(&g.open, leaf)
	}
}

// divide gives a leaf its children. The rows of each stay in order, so that they are read from front to back.
func (g *grower) divide(s *sprout) {
	rows, spare, feature := s.rows, g.spare[:len(s.rows)], s.best.feature
	sides, in := s.best.sides(&g.scales[feature]), &g.stripes[feature/stripeWidth]
	bins, width := in.bins[feature-in.first:], in.width
	inParts(g.pool, len(rows), func(share, start, end int) {
		// A row is written to both ends, and one of them moves on: there is no branch to mispredict.
		left, right := start, end-1
		for _, row := range rows[start:end] {
			side := int(sides[bins[int(row)*width]])
			spare[left], spare[right] = row, row
			left, right = left+side, right-1+side
		}
		g.lefts[share] = left - start
	})
	boundary := int(s.best.left.rows)
	inParts(g.pool, len(rows), func(share, start, end int) {
		before := 0
		for _, count := range g.lefts[:share] {
			before += count
		}
		copy(rows[before:], spare[start:start+g.lefts[share]])
		rights := rows[boundary+start-before:][:end-start-g.lefts[share]]
		for i := range rights {
			rights[i] = spare[end-1-i]
		}
	})
	s.left = &sprout{rows: rows[:boundary], total: s.best.left, depth: s.depth + 1}
	s.right = &sprout{rows: rows[boundary:], total: s.total.minus(s.best.left), depth: s.depth + 1}
}

// prune cuts off each branch whose splits together gain no more than they cost, and returns what is left over.
func (g *grower) prune(s *sprout) (profit float64) {
	if s.left == nil {
		return 0
	}
	if profit = s.best.gain - g.Complexity + g.prune(s.left) + g.prune(s.right); profit <= 0 {
		s.left, s.right = nil, nil
	}
	return max(profit, 0)
}

// harvest returns the tree of a root, and the rows of each of its nodes.
func (g *grower) harvest(root *sprout) (tree Tree, rows [][]int32) {
	leaves := 0
	for queue := []*sprout{root}; len(tree) < len(queue); {
		s := queue[len(tree)]
		n := Node{Value: g.value(s.total), Leaf: uint16(leaves)}
		if s.left == nil {
			leaves++
		} else {
			n = Node{Left: int32(len(queue)), Feature: int32(s.best.feature), Gain: float32(min(s.best.gain, maxGain)), MissingLeft: s.best.missingLeft}
			if on := &g.scales[s.best.feature]; on.categorical {
				n.Categories = new(s.best.categories)
			} else {
				n.Threshold = on.edges[s.best.bin]
			}
			queue = append(queue, s.left, s.right)
		}
		tree, rows = append(tree, n), append(rows, s.rows)
	}
	return tree, rows
}

// maxGain is near the greatest float32.
const maxGain = 1e38
