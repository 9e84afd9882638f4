package cpu

import (
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/vector"
	"github.com/argali-ml/argali/internal/prim"
)

// repeatedInput is an input of a chain that has more than one element, but fewer than the outputs.
type repeatedInput struct {
	binding
	grid grid
	// period is the input's size if it is a short row that repeats, as a bias does, and otherwise 0.
	// A task then lays out the repeats once, and each block is a window on them.
	period int
	// local is where its block is in a worker's memory; shared is where its conversion to floats is.
	local, shared int
}

func (in *repeatedInput) floats(w *parallel.Workspace) []float32 {
	if in.array.DType() == prim.Float32 {
		return in.array.Floats()
	}
	return w.Shared()[in.shared:][:in.array.Size()]
}

func (in *repeatedInput) prepare(w *parallel.Workspace) {
	if in.array.DType() != prim.Float32 {
		load(in.floats(w), in.array, 0)
	}
}

// begin starts a task whose blocks have at most the given length.
func (in *repeatedInput) begin(w *parallel.Workspace, local []float32, length int) {
	if in.period > 0 {
		tile(local[in.local:][:length+in.period], in.floats(w))
	}
}

// view returns the input's elements for a block of the outputs.
func (in *repeatedInput) view(w *parallel.Workspace, local []float32, start, length int) []float32 {
	if in.period > 0 {
		return local[in.local+start%in.period:][:length]
	}
	src, block := in.floats(w), local[in.local:][:length]
	rows, columns := in.grid.inner()
	width, advances := columns.length, columns.strides[0] != 0
	if start%width+length <= width {
		if src = src[in.grid.at(start)[0]:]; advances {
			return src[:length]
		}
		return src[:1]
	}
	for dst := block; len(dst) > 0; {
		from := src[in.grid.at(start)[0]:]
		count, run := 1, min(len(dst), width-start%width)
		if run == width {
			count = min(len(dst)/width, rows.length-start/width%rows.length)
		}
		// Of two neighbouring loops of the grid, just one advances.
		if advances {
			tile(dst[:count*run], from[:run])
		} else {
			vector.Spread(dst, from[:count], run)
		}
		dst, start = dst[count*run:], start+count*run
	}
	return block
}

// tile fills dst with repeats of row.
func tile(dst, row []float32) {
	for done := copy(dst, row); done < len(dst); {
		done += copy(dst[done:], dst[:done])
	}
}
