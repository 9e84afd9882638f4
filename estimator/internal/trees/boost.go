package trees

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/prim"
)

// Pruning says when a split is held against its cost.
type Pruning uint8

// The modes of pruning. With none, the cost must be 0.
const (
	// PrePruning makes a split only if it gains more than it costs.
	PrePruning Pruning = iota
	// PostPruning grows the whole tree, and then cuts back. So a poor split stays if it leads to good ones.
	PostPruning
)

// Options are the settings of training. None has a default.
type Options struct {
	LearningRate                              float64
	MaxLeaves, MaxDepth, MinLeafRows, MaxBins int
	L1, L2                                    float64
	// Complexity is the cost of a split.
	Complexity float64
	Pruning    Pruning
}

// Examples are the rows to train on.
type Examples struct {
	Features Matrix
	// Targets are numbers, or the numbers of classes.
	Targets []float32
	// Weights may be nil.
	Weights []float32
}

func (e *Examples) weight(row int) float64 {
	if e.Weights == nil {
		return 1
	}
	return float64(e.Weights[row])
}

// Bias returns the best scores that are the same for all rows.
func Bias(loss Loss, outputs int, e *Examples) []float32 {
	totals, all := make([]float64, outputs), 0.0
	for row, target := range e.Targets {
		if all += e.weight(row); loss == Softmax {
			totals[int(target)] += e.weight(row)
		} else {
			totals[0] += e.weight(row) * float64(target)
		}
	}
	const rarest = 1e-7
	bias := make([]float32, outputs)
	for i, total := range totals {
		mean := total / all
		switch share := min(max(mean, rarest), 1-rarest); loss {
		case SquaredError:
			bias[i] = float32(mean)
		case Logistic:
			bias[i] = float32(math.Log(share / (1 - share)))
		case Softmax:
			bias[i] = float32(math.Log(share))
		}
	}
	return bias
}

// Booster adds trees to a forest. What it adds depends on the forest, the rows and the options, and not on the threads.
type Booster struct {
	forest  *Forest
	rows    Examples
	grower  *grower
	scores  []float64 // by row and output
	chances []float64 // likewise, under Softmax
	slopes  []slope
}

// slope is the first and the second derivative of a row's loss.
type slope struct{ gradient, curvature float64 }

// NewBooster sorts the rows into bins, and finds what the forest says of them so far.
func NewBooster(pool *parallel.Pool, f *Forest, e Examples, o Options) (*Booster, error) {
	x := e.Features
	if x.Rows > math.MaxInt32 || x.Features > maxFeatures {
		return nil, fmt.Errorf("trees take at most %d rows of %d features, not %d of %d", math.MaxInt32, maxFeatures, x.Rows, x.Features)
	}
	const scoreAndChance = 16 // bytes
	if needed, allowed := scoreAndChance*float64(x.Rows)*float64(len(f.Bias)), float64(prim.MostMemory()); needed > allowed {
		return nil, fmt.Errorf("boosting %d rows for %d classes: %w", x.Rows, len(f.Bias), &prim.MemoryError{Needed: needed, Allowed: allowed})
	}
	b := &Booster{forest: f, rows: Examples{Targets: e.Targets, Weights: e.Weights}, scores: f.Walker().Scores(pool, x), slopes: make([]slope, x.Rows)}
	b.grower = newGrower(pool, newBinned(pool, x, f.featureColumns(), o.MaxBins), x.Rows, &o)
	if f.Loss == Softmax {
		b.chances = make([]float64, len(b.scores))
	}
	return b, nil
}

var errDiverged = errors.New("the scores have grown beyond all bounds; lower learning_rate")

// Round adds a tree for each output. After an error the forest is as it was, and the booster is of no more use.
func (b *Booster) Round() error {
	g, outputs := b.grower, len(b.forest.Bias)
	if b.forest.Loss == Softmax {
		inParts(g.pool, len(b.slopes), func(_, start, end int) {
			for row := start; row < end; row++ {
				softmax(b.chances[row*outputs:][:outputs], b.scores[row*outputs:][:outputs])
			}
		})
	}
	grown := make([]Tree, outputs)
	for output := range grown {
		tree, rows := g.harvest(g.grow(b.quantize(b.differentiate(output))))
		if slices.ContainsFunc(tree, func(n Node) bool { return !isFinite(n.Value) }) {
			return errDiverged
		}
		for i, n := range tree {
			if n.Left != 0 {
				continue
			}
			for _, row := range rows[i] {
				b.scores[int(row)*outputs+output] += float64(n.Value)
			}
		}
		grown[output] = tree
	}
	b.forest.Trees = append(b.forest.Trees, grown...)
	return nil
}

func isFinite(x float32) bool { return math.Abs(float64(x)) <= math.MaxFloat32 }

// softmax returns the logarithm of the sum of the scores' exponentials.
func softmax(chances, scores []float64) float64 {
	top, sum := slices.Max(scores), 0.0
	for i, score := range scores {
		chances[i] = math.Exp(score - top)
		sum += chances[i]
	}
	for i := range chances {
		chances[i] /= sum
	}
	return top + math.Log(sum)
}

// differentiate finds each row's slope for an output, and returns the greatest sizes.
func (b *Booster) differentiate(output int) (greatest slope) {
	loss, outputs := b.forest.Loss, len(b.forest.Bias)
	tops := make([]slope, b.grower.pool.Threads())
	inParts(b.grower.pool, len(b.slopes), func(share, start, end int) {
		var top slope
		for row := start; row < end; row++ {
			var s slope
			switch target := float64(b.rows.Targets[row]); loss {
			case SquaredError:
				s = slope{b.scores[row] - target, 1}
			case Logistic:
				chance := 1 / (1 + math.Exp(-b.scores[row]))
				s = slope{chance - target, chance * (1 - chance)}
			case Softmax:
				chance := b.chances[row*outputs+output]
				if s = (slope{chance, chance * (1 - chance)}); int(target) == output {
					s.gradient--
				}
			}
			weight := b.rows.weight(row)
			s = slope{s.gradient * weight, s.curvature * weight}
			b.slopes[row] = s
			if size := math.Abs(s.gradient); size > top.gradient {
				top.gradient = size
			}
			if s.curvature > top.curvature {
				top.curvature = s.curvature
			}
		}
		tops[share] = top
	})
	for _, top := range tops {
		greatest = slope{max(greatest.gradient, top.gradient), max(greatest.curvature, top.curvature)}
	}
	return greatest
}

// unitFor returns the least power of two in which a size is a number of 30 bits.
func unitFor(size float64) float64 {
	const least = -900 // its reciprocal is still finite
	_, exponent := math.Frexp(size)
	return math.Ldexp(1, max(exponent-30, least))
}

// quantize gives the grower its pairs, and returns their sum.
func (b *Booster) quantize(greatest slope) (total sums) {
	g := b.grower
	g.gradientUnit, g.curvatureUnit = unitFor(greatest.gradient), unitFor(greatest.curvature)
	perGradient, perCurvature := 1/g.gradientUnit, 1/g.curvatureUnit
	totals := make([]sums, g.pool.Threads())
	inParts(g.pool, len(b.slopes), func(share, start, end int) {
		var sum sums
		for row := start; row < end; row++ {
			s := b.slopes[row]
			p := pair{int32(math.RoundToEven(s.gradient * perGradient)), int32(math.RoundToEven(s.curvature * perCurvature))}
			g.pairs[row], sum = p, sum.plus(sums{int64(p.gradient), int64(p.curvature), 1})
		}
		totals[share] = sum
	})
	for _, sum := range totals {
		total = total.plus(sum)
	}
	return total
}

// Loss returns the weighted loss of the training rows, divided by their number, as Keras reports it.
func (b *Booster) Loss() float64 {
	outputs, total := len(b.forest.Bias), 0.0
	chances := make([]float64, outputs)
	for row, target := range b.rows.Targets {
		var loss float64
		switch scores := b.scores[row*outputs:][:outputs]; b.forest.Loss {
		case SquaredError:
			miss := scores[0] - float64(target)
			loss = miss * miss
		case Logistic:
			loss = max(scores[0], 0) - scores[0]*float64(target) + math.Log1p(math.Exp(-math.Abs(scores[0])))
		case Softmax:
			loss = softmax(chances, scores) - scores[int(target)]
		}
		total += loss * b.rows.weight(row)
	}
	return total / float64(len(b.rows.Targets))
}
