package optimize

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/wiring"
)

// options are the arguments that the driver honours for any optimizer that declares them.
type options struct {
	Name                      string
	LearningRate              float64 `min:"0"`
	Schedule                  engine.Schedule
	WeightDecay               float64 `min:"0"`
	ExcludeFromWeightDecay    []string
	ClipNorm                  float64 `keras:"clipnorm" min:"0"`
	ClipValue                 float64 `keras:"clipvalue" min:"0"`
	GlobalClipNorm            float64 `keras:"global_clipnorm" min:"0"`
	UseEMA                    bool
	EMAMomentum               *float64 `default:"0.99" min:"0" max:"1"`
	EMAOverwriteFrequency     int      `min:"0" max:"2147483647"`
	GradientAccumulationSteps int      `omit:"zero" min:"2" max:"2147483647"`

	undecayed []*regexp.Regexp
}

// readOptions gathers and checks the options of an optimizer whose defaults have been filled in.
func readOptions(o engine.Optimizer) (*options, error) {
	read := &options{}
	if err := read.copyFrom(o); err != nil {
		return nil, err
	}
	if err := codec.Validate(read); err != nil {
		return nil, err
	}
	clips := []float64{read.ClipNorm, read.ClipValue, read.GlobalClipNorm}
	if len(slices.DeleteFunc(clips, func(limit float64) bool { return limit == 0 })) > 1 {
		return nil, errors.New("only one of clipnorm, clipvalue and global_clipnorm may be set")
	}
	if err := checkRate(read.LearningRate); err != nil {
		return nil, err
	}
	for _, pattern := range read.ExcludeFromWeightDecay {
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			return nil, fmt.Errorf("exclude_from_weight_decay: %w", err)
		}
		read.undecayed = append(read.undecayed, compiled)
	}
	return codec.Filled(read), nil
}

// copyFrom takes each option that o declares, by value or by pointer. One of another type is
// refused, since it would otherwise be ignored.
func (p *options) copyFrom(o engine.Optimizer) error {
	if _, ok := codec.FieldOf[float64](o, "LearningRate"); !ok {
		return errors.New("needs the field LearningRate float64")
	}
	from := reflect.ValueOf(o).Elem()
	for option, into := range reflect.ValueOf(p).Elem().Fields() {
		field, declared := from.Type().FieldByName(option.Name)
		if !declared || !option.IsExported() {
			continue
		}
		held, err := from.FieldByIndexErr(field.Index)
		switch {
		case err != nil:
			return err
		case field.Type == option.Type:
			into.Set(held)
		case field.Type == reflect.PointerTo(option.Type):
			if !held.IsNil() {
				into.Set(held.Elem())
			}
		case reflect.PointerTo(field.Type) == option.Type:
			into.Set(held.Addr())
		default:
			return fmt.Errorf("the field %s is a %v, but the option of that name is a %v", option.Name, field.Type, option.Type)
		}
	}
	return nil
}

func checkRate(rate float64) error {
	if rate >= 0 && rate <= math.MaxFloat32 {
		return nil
	}
	return fmt.Errorf("the learning rate must be finite and at least 0, not %v", rate)
}

// Decay is the rate of decay of each weight. An optimizer whose rate varies offers one with [wiring.Extend].
type Decay func(weight *engine.Variable) float64

func (s *State) decayOf(v *engine.Variable) float64 {
	for _, pattern := range s.options.undecayed {
		if pattern.MatchString(v.Name()) || pattern.MatchString(v.Path()) {
			return 0
		}
	}
	if decay, ok := wiring.As[Decay](s.rule); ok {
		return decay(v)
	}
	return s.options.WeightDecay
}
