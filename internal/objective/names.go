package objective

import (
	"fmt"
	"strings"

	"github.com/argali-ml/argali/engine"
)

// Sums returns the variables of the running sums that have been traced, under names that last from run to run.
func (o *Objective) Sums() map[string]*engine.Variable {
	named := map[string]*engine.Variable{}
	add := func(sums tally) {
		for i, sum := range sums {
			for _, v := range sum.variables() {
				named[fmt.Sprintf("%s/%d", v.Name(), i)] = v
			}
		}
	}
	for _, t := range o.trackers {
		add(t.sums)
	}
	for _, g := range o.gauges {
		add(g.sums)
	}
	return named
}

// Tracked names what Results gives only once it has seen rows: the losses of several outputs, and the
// values that a custom step has asked to Track.
func (o *Objective) Tracked() (losses, others []string) {
	ofOutputs := map[*tracker]bool{}
	for _, criterion := range o.criteria {
		ofOutputs[criterion.tracker] = true
	}
	for _, t := range o.trackers[1:] {
		if ofOutputs[t] {
			losses = append(losses, t.name)
		} else {
			others = append(others, t.name)
		}
	}
	return losses, others
}

// RunningLoss returns the mean of the loss so far, and allocates nothing.
func (o *Objective) RunningLoss() (float64, error) {
	var totals [2]float64
	for i, sum := range o.trackers[0].sums {
		total, err := internals.Storage(sum.total)
		if err != nil {
			return 0, err
		}
		excess, err := internals.Storage(sum.excess)
		if err != nil {
			return 0, err
		}
		totals[i] = total.Float64(0) - excess.Float64(0)
	}
	return Ratio(totals[0], totals[1]), nil
}

// HigherIsBetter tells in which direction a result improves, if that is known.
func (o *Objective) HigherIsBetter(name string) (higher, known bool) {
	for _, g := range o.gauges {
		if g.name != name {
			continue
		}
		if directed, ok := g.metric.(engine.Directed); ok {
			return directed.HigherIsBetter(), true
		}
		return false, false
	}
	return false, name == "loss" || strings.HasSuffix(name, "_loss")
}

// HigherIsBetter implements engine.Directed for the names that no class stands for.
func (n Named) HigherIsBetter() bool { return n.family() == "accuracy" }

func (lossFunction) HigherIsBetter() bool { return false }
