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
	// Where None turns an option off, so does 0.
	for _, a := range codec.ArgumentsOf(typ) {
		if a.Type != nil && a.Type.Kind() != reflect.Pointer && a.Default.Kind == codec.Null && isZero(config.At(a.Key)) {
			config.Set(a.Key, codec.Value{})
		}
	}
	return object.Interface(), errors.Join(scheduleErr, d.Decode(config, object.Interface()))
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
