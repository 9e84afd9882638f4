package cuda

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
)

// Takes reports whether a GPU computes an op whose operands and results have these dtypes. The host does the others.
func Takes(op prim.Op, dtypes []prim.DType) bool {
	switch op.(type) {
	case prim.Host, prim.Dynamic:
		return false
	}
	return !slices.ContainsFunc(dtypes, func(d prim.DType) bool { return d == prim.String || prim.IsBitPattern(d) })
}

// Controls bound and watch the programs of a device that [Controlled] gives.
type Controls struct {
	// Room is the most memory that a program may take, its variables apart.
	Room int
	// StopwatchFor, if set, is asked for a stopwatch for each call. The GPU is then waited for around each.
	StopwatchFor func(plan.Kernel) plan.Stopwatch
}

// NoRoomError refuses a program that is otherwise sound, before it has taken any memory.
type NoRoomError struct{ Bytes int }

func (e *NoRoomError) Error() string { return fmt.Sprintf("the program needs %d bytes", e.Bytes) }
