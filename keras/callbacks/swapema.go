package callbacks

import (
	"errors"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/keras"
)

func init() { register(&SwapEMAWeights{}) }

// SwapEMAWeights evaluates the model with the moving averages of its weights, which an optimizer with
// UseEMA keeps. Training goes on from the weights themselves.
type SwapEMAWeights struct {
	// SwapOnEpoch also shows the averages, at the end of each epoch, to the callbacks that come after this
	// one. A [ModelCheckpoint] then saves them.
	SwapOnEpoch bool

	_ [0]func()
}

// Check implements [keras.Checker].
func (*SwapEMAWeights) Check(o *keras.Outline) error {
	if averages, _ := codec.FieldOf[bool](o.Optimizer, "UseEMA"); !averages {
		return errors.New("the optimizer keeps no moving averages; set its use_ema")
	}
	return nil
}

// On implements [keras.Callback].
func (c *SwapEMAWeights) On(e *keras.Event) error {
	if e.Kind == keras.TestBegin || e.Kind == keras.EpochEnd && c.SwapOnEpoch {
		return backstage.UseAverages(e)
	}
	return nil
}
