package keras

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/replica"
)

// Profile says where the time of training on the processor goes. Put an empty one into
// [FitOptions], and read it when Fit has returned. A further Fit adds to it. Of several replicas it times
// the first, whose wait for the others is in the kernel Receive.
type Profile struct {
	// Steps counts the batches that were trained on.
	Steps int
	// Total is the time in Fit. Waiting is the part of it spent waiting for the next training batch.
	Total, Waiting time.Duration

	kernels []*ProfileEntry
}

// ProfileEntry sums up one kernel of the training step, or all of one layer.
type ProfileEntry struct {
	// Layer is the path of the layer, for its forward and backward pass, or of another part of the step.
	// A fused kernel counts for one of the layers that it serves.
	Layer string
	// Kernel names the op and the shape of its result. It is empty in the entry of a whole layer.
	Kernel string
	Calls  int
	Time   time.Duration
	// Operations counts the multiplications and additions of matrix products and convolutions, as
	// their definitions have them. Winograd's method takes fewer, and so can pass the processor's peak.
	Operations float64

	_ [0]func()
}

// GFLOPS returns the operations a nanosecond.
func (e ProfileEntry) GFLOPS() float64 { return e.Operations / float64(max(e.Time, 1)) }

// Kernels returns an entry for each kernel of each layer, the slowest first.
func (p *Profile) Kernels() []ProfileEntry {
	return p.grouped(func(e ProfileEntry) string { return e.Kernel })
}

// Layers returns an entry for each layer, the slowest first.
func (p *Profile) Layers() []ProfileEntry { return p.grouped(func(ProfileEntry) string { return "" }) }

func (p *Profile) grouped(kernelOf func(ProfileEntry) string) []ProfileEntry {
	if p == nil {
		return nil
	}
	var entries []ProfileEntry
	places := map[[2]string]int{}
	for _, e := range p.kernels {
		if e.Calls == 0 {
			continue
		}
		key := [2]string{e.Layer, kernelOf(*e)}
		if _, seen := places[key]; !seen {
			places[key], entries = len(entries), append(entries, ProfileEntry{Layer: key[0], Kernel: key[1]})
		}
		sum := &entries[places[key]]
		sum.Calls, sum.Time, sum.Operations = sum.Calls+e.Calls, sum.Time+e.Time, sum.Operations+e.Operations
	}
	slices.SortStableFunc(entries, func(a, b ProfileEntry) int { return cmp.Compare(b.Time, a.Time) })
	return entries
}

// String returns a summary, a table of the layers and a table of the kernels.
func (p *Profile) String() string {
	if p == nil {
		return "<nil>"
	}
	var (
		text      strings.Builder
		computing time.Duration
	)
	for _, e := range p.kernels {
		computing += e.Time
	}
	share := func(part time.Duration) string {
		return fmt.Sprintf("%5.1f%%", 100*float64(part)/float64(max(p.Total, 1)))
	}
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(cells ...string) { _, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) }
	row(fmt.Sprintf("%d training steps in %v", p.Steps, rounded(p.Total)))
	rest := p.Total - computing - p.Waiting
	row(share(computing), rounded(computing).String(), "in kernels")
	row(share(p.Waiting), rounded(p.Waiting).String(), "waiting for data")
	row(share(rest), rounded(rest).String(), "planning, validation, callbacks and the rest")
	for _, part := range []struct {
		heading string
		entries []ProfileEntry
	}{{"Layer", p.Layers()}, {"Layer\tKernel", p.Kernels()}} {
		row()
		row(" Share", "Time a step", "GFLOP/s", part.heading)
		for _, e := range part.entries {
			cells := []string{share(e.Time), rounded(e.Time / time.Duration(max(p.Steps, 1))).String(), "", e.Layer, e.Kernel}
			if e.Operations > 0 {
				cells[2] = fmt.Sprintf("%.1f", e.GFLOPS())
			}
			if e.Kernel == "" {
				cells = cells[:len(cells)-1]
			}
			row(cells...)
		}
	}
	_ = table.Flush() // into a builder
	return text.String()
}

// profiled is a device whose kernels report to a profile.
type profiled struct {
	function.CPU
	profile *Profile
}

// watch returns the device for a profile, which may be nil.
func (p *Profile) watch(device function.Device) (function.Device, error) {
	if group, ok := device.(*replica.Group); ok && p != nil {
		first, err := p.watch(group.First())
		return group.WithFirst(first), err
	}
	cpu, isCPU := device.(function.CPU)
	switch {
	case p == nil:
		return device, nil
	case !isCPU:
		return nil, errors.New("a profile times the processor's kernels; on a GPU, use NVIDIA's Nsight Systems")
	}
	return profiled{cpu, p}, nil
}

func (d profiled) Compile(g *graph.Graph, states []plan.State) (function.Program, error) {
	return d.CompileTimed(g, states, func(k plan.Kernel) plan.Stopwatch {
		e := &ProfileEntry{Layer: cmp.Or(k.Scope, "(step)"), Kernel: k.Name + " " + k.Result.String()}
		d.profile.kernels = append(d.profile.kernels, e)
		return func(took time.Duration) {
			e.Calls, e.Time, e.Operations = e.Calls+1, e.Time+took, e.Operations+k.Operations
		}
	})
}

// waitingFor returns the batches, and counts the time that they take to come. p may be nil.
func (p *Profile) waitingFor(batches iter.Seq2[data.Batch, error]) iter.Seq2[data.Batch, error] {
	if p == nil {
		return batches
	}
	return func(yield func(data.Batch, error) bool) {
		asked := time.Now()
		for batch, err := range batches {
			p.Waiting += time.Since(asked)
			if !yield(batch, err) {
				return
			}
			asked = time.Now()
		}
	}
}

// start returns the function that ends the profile of a call of Fit, which has taken so many steps.
func (p *Profile) start() (end func(steps int)) {
	start := time.Now()
	return func(steps int) {
		if p != nil {
			p.Steps, p.Total = p.Steps+steps, p.Total+time.Since(start)
		}
	}
}
