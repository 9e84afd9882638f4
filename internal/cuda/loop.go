//go:build gpu

package cuda

import (
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/plan"
)

// cursor is a region that follows the current element of a sequence.
type cursor struct {
	region
	first  address
	stride int
}

// loop builds the body once, and queues it for each turn with its cursors moved on.
func (b *builder) loop(c *plan.Call, in, out []array) error {
	loop, body := c.Op.(*graph.Loop), c.Body
	var cursors []*cursor
	follow := func(whole array, element *plan.Operand) address {
		own := &cursor{first: whole.at, stride: element.Bytes()}
		own.unaligned = whole.at.region.unaligned || own.stride%16 != 0
		cursors = append(cursors, own)
		return address{region: &own.region}
	}

	var first, histories, emitted, last []piece
	for i, input := range body.Inputs {
		switch {
		case c.In[i] == nil || i < loop.Carries && !isKept(input):
		case i >= loop.Carries+loop.Sequences:
			b.places[input.Memory] = in[i].at
		case i >= loop.Carries:
			b.places[input.Memory] = follow(in[i], input)
		default:
			carry := array{input.Type, b.scratch(input.Bytes())}
			b.places[input.Memory], first = carry.at, append(first, whole(carry.at, in[i]))
			if c.Out[i] != nil {
				last = append(last, whole(out[i].at, carry))
			}
			if history := loop.Carries + i; c.Out[history] != nil {
				histories = append(histories, whole(follow(out[history], input), carry))
			}
		}
	}
	b.copies(first, false)

	into, arena, inLoop, turn := b.into, b.arena, b.inLoop, &sequence{}
	b.into, b.arena, b.inLoop = turn, b.scratch(body.ArenaBytes), true
	b.copies(histories, false)
	if err := b.calls(body.Calls); err != nil {
		return err
	}
	for i := loop.Carries; i < len(body.Outputs); i++ {
		if result := body.Outputs[i]; result != nil {
			emitted = append(emitted, whole(follow(out[loop.Carries+i], result), b.array(result)))
		}
	}
	b.copies(emitted, false)
	b.into, b.arena, b.inLoop = into, arena, inLoop

	into.launches += loop.Length * turn.launches
	into.steps = append(into.steps, func() error {
		for i := range loop.Length {
			for _, own := range cursors {
				own.start = own.first.plus(loop.Turn(i) * own.stride).pointer()
			}
			if err := turn.queue(); err != nil {
				return err
			}
		}
		return nil
	})
	b.copies(last, false)
	return nil
}
