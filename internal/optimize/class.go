package optimize

import (
	"errors"
	"math"
	"reflect"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
)

const (
	rateKey      = "learning_rate"
	exclusionKey = "exclude_from_weight_decay"
)

// zeroRate stands in a struct for a learning rate of 0 from a file, since 0 itself there means the
// default. As a float32 it is 0.
const zeroRate = math.SmallestNonzeroFloat64

// Class adds to the class of an optimizer the hooks by which learning_rate, in files, is either the
// struct's LearningRate or its Schedule. Every optimizer is registered with them.
func Class(prototype engine.Optimizer, class codec.Class) codec.Class {
	class.Decode = func(d *codec.Decoder, config codec.Value) (any, error) {
		return decode(d, config, reflect.TypeOf(prototype).Elem())
	}
	class.Encode = encode
	return class
}

func decode(d *codec.Decoder, config codec.Value, typ reflect.Type) (any, error) {
	object := reflect.New(typ)
	_, takesSchedule := codec.FieldOf[engine.Schedule](object.Interface(), "Schedule")
	var scheduleErr error
	switch rate := config.At(rateKey); {
	case isZero(rate):
		config.Set(rateKey, codec.Float(zeroRate))
	case rate.Kind == codec.Map && takesSchedule:
		config.Delete(rateKey)
		scheduleErr = d.Decode(rate, object.Elem().FieldByName("Schedule").Addr().Interface())
	}
	for _, a := range codec.ArgumentsOf(typ) {
		if isOffAtZero(a) && isZero(config.At(a.Key)) {
			config.Set(a.Key, codec.Value{})
		}
	}
	return object.Interface(), errors.Join(scheduleErr, d.Decode(config, object.Interface()))
}

// isOffAtZero holds where None turns an option off, since 0 then does too.
func isOffAtZero(a codec.Argument) bool {
	return a.Type != nil && (a.Type.Kind() == reflect.Float64 || a.Type.Kind() == reflect.Int) && a.Default.Kind == codec.Null
}

func init() { codec.RegisterClassSchemas[engine.Optimizer](schema) }

// schema adds the forms that decode accepts.
func schema(g *codec.Generator, class codec.Class, s *codec.Schema) *codec.Schema {
	if _, takesSchedule := codec.FieldOf[engine.Schedule](class.New(), "Schedule"); takesSchedule {
		s.Allow(rateKey, codec.SchemaFor[engine.Schedule](g))
	}
	for _, a := range class.Arguments() {
		if isOffAtZero(a) && a.Bounds["min"] > 0 {
			s.Allow(a.Key, codec.Choice(codec.Int(0)))
		}
	}
	return s
}

func isZero(v codec.Value) bool {
	number, ok := v.Float()
	return ok && number == 0
}

func encode(e *codec.Encoder, object any) (codec.Value, error) {
	config, err := e.Encode(object)
	if err != nil {
		return config, err
	}
	if rate, _ := config.At(rateKey).Float(); rate == zeroRate {
		config.Set(rateKey, codec.Float(0))
	}
	schedule, takesSchedule := codec.FieldOf[engine.Schedule](object, "Schedule")
	if takesSchedule {
		config.Delete("schedule")
	}
	if schedule != nil {
		var rate codec.Value
		rate, err = e.Object(schedule)
		config.Set(rateKey, rate)
	}
	return config, err
}
