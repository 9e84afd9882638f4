//go:build gpu

package cuda

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
)

// needsHost reports whether a call touches strings or bit patterns, or runs Go code. A loop that does runs whole on the host.
func needsHost(c *plan.Call) bool {
	var dtypes []prim.DType
	for _, o := range slices.Concat(c.In, c.Out) {
		if o != nil {
			dtypes = append(dtypes, o.DType)
		}
	}
	return !Takes(c.Op, dtypes) || c.Body != nil && slices.ContainsFunc(c.Body.Calls, needsHost)
}

// hoist moves the host's calls that depend on the batch alone into the prelude, with the calls that
// lead up to them, and returns the others. So preprocessing overlaps the step before.
func (b *builder) hoist(calls []*plan.Call) (rest []*plan.Call, err error) {
	fromBatch, movable := map[*plan.Memory]bool{}, map[*plan.Call]bool{}
	needsGPU := func(o *plan.Operand) bool {
		return o != nil && o.Memory.Kind != plan.Fed && o.Memory.Kind != plan.Constant && !fromBatch[o.Memory]
	}
	for _, c := range calls {
		if movable[c] = !exchanges(c) && !slices.ContainsFunc(c.In, needsGPU) && !slices.ContainsFunc(c.Out, isKept); movable[c] {
			mark(fromBatch, c.Out)
		}
	}
	read := map[*plan.Memory]bool{}
	for _, c := range slices.Backward(calls) {
		leadsUp := slices.ContainsFunc(c.Out, func(o *plan.Operand) bool { return o != nil && read[o.Memory] })
		if movable[c] = movable[c] && (leadsUp || needsHost(c)); movable[c] {
			mark(read, c.In)
			mark(b.early, c.Out)
		}
	}
	for _, c := range calls {
		if !movable[c] {
			rest = append(rest, c)
			continue
		}
		kernel, err := c.OnHost(b.processor, b.hostViews(c.In), b.hostViews(c.Out))
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", c.Scope, c.Op.Name(), err)
		}
		b.prelude = append(b.prelude, kernel)
	}
	return rest, nil
}

func mark(set map[*plan.Memory]bool, operands []*plan.Operand) {
	for _, o := range operands {
		if o != nil {
			set[o.Memory] = true
		}
	}
}

// interlude ends a stretch with a call on the host, for which the GPU's values are copied there and back.
func (b *builder) interlude(c *plan.Call) error {
	in, fetched := b.borrow(c.In)
	out, returned := b.borrow(c.Out)
	kernel, err := c.OnHost(b.processor, in, out)
	if err != nil {
		return err
	}
	g := b.gpu
	download := func(p parcel) error { return g.download(p.host.Bytes(), p.at.pointer()) }
	upload := func(p parcel) error { return g.upload(p.at.pointer(), p.host.Bytes()) }
	work := &sequence{steps: []func() error{carry(g, fetched, download), kernel, carry(g, returned, upload)}}
	b.stretches[len(b.stretches)-1].then = work.queue
	b.newStretch()
	return nil
}

// carry returns a function that moves each parcel, on the GPU's thread.
func carry(g *gpu, parcels []parcel, move func(parcel) error) func() error {
	return func() error {
		return g.Do(func() error {
			for _, p := range parcels {
				if err := move(p); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

// borrow returns host arrays for operands, and a parcel for each that stands in for one on the GPU.
func (b *builder) borrow(operands []*plan.Operand) (arrays []*prim.Array, parcels []parcel) {
	arrays = make([]*prim.Array, len(operands))
	for i, o := range operands {
		switch {
		case o == nil:
		case b.onHost(o.Memory):
			arrays[i] = b.hostView(o)
		default:
			arrays[i] = prim.NewArray(o.DType, o.Shape)
			parcels = append(parcels, parcel{arrays[i], b.address(o.Memory)})
		}
	}
	return arrays, parcels
}

// onHost reports whether the host has a memory's value without asking the GPU. Strings have no bytes there.
func (b *builder) onHost(m *plan.Memory) bool {
	return m.Type.Bytes() == 0 || m.Kind == plan.Fed || m.Kind == plan.Constant || b.early[m]
}

func (b *builder) hostViews(operands []*plan.Operand) []*prim.Array {
	views := make([]*prim.Array, len(operands))
	for i, o := range operands {
		if o != nil {
			views[i] = b.hostView(o)
		}
	}
	return views
}

func (b *builder) hostView(o *plan.Operand) *prim.Array {
	view := prim.Header(o.Type)
	switch m := o.Memory; m.Kind {
	case plan.Fed:
		b.feeds[m.Input] = append(b.feeds[m.Input], view)
	case plan.InArena:
		if b.hosted[m] == nil {
			b.hosted[m] = prim.NewArray(m.Type.DType, m.Type.Shape)
		}
		view.Point(b.hosted[m], 0)
	default:
		view.Point(m.Array, 0)
	}
	return view
}
