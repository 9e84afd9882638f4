package keras

import (
	"cmp"
	"fmt"

	"github.com/argali-ml/argali/internal/wiring"
)

func paceOf(callbacks []Callback) wiring.Pace {
	for _, callback := range callbacks {
		if pacer, ok := callback.(wiring.Pacer); ok {
			return pacer.Pace()
		}
	}
	return wiring.Pace{}
}

// heading returns the title of the epoch in hand, and its number of steps or 0.
func (f *fitting) heading() (title string, steps int) {
	if f.pace.Every == 0 {
		total, _ := f.batches.Len()
		return fmt.Sprintf("Epoch %d/%d", f.at.Epoch+1, f.Epochs), cmp.Or(f.StepsPerEpoch, total)
	}
	end := f.at.Taken
	if !f.at.Ending {
		end = f.pace.NextEnd(f.at.Taken)
	}
	return fmt.Sprintf("Step %d/%d", end, f.pace.Last), f.at.Batch + int(end-f.at.Taken)
}
