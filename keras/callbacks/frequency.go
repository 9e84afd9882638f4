package callbacks

import (
	"fmt"

	"github.com/argali-ml/argali/internal/codec"
)

// Frequency is a number of training steps, or EachEpoch. A run file has the number, or "epoch".
type Frequency int

// EachEpoch is the zero Frequency.
const EachEpoch Frequency = 0

func init() {
	codec.RegisterSchema[Frequency](func(_ *codec.Generator, steps *codec.Schema) *codec.Schema {
		steps.Minimum = new(1.0)
		return codec.Either(codec.Words("epoch"), steps)
	})
	codec.RegisterType(func(_ *codec.Decoder, v codec.Value) (Frequency, error) {
		if v.Kind == codec.String && v.Text == "epoch" {
			return EachEpoch, nil
		}
		if steps, ok := v.Int(); ok && steps > 0 {
			return Frequency(steps), nil
		}
		return EachEpoch, fmt.Errorf("give epoch or a number of steps above 0, not %s", v.JSON())
	}, func(_ *codec.Encoder, f Frequency) (codec.Value, error) {
		if f == EachEpoch {
			return codec.Str("epoch"), nil
		}
		return codec.Int(int(f)), nil
	})
}
