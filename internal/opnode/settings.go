package opnode

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

// settings are the arguments of an op that are no tensors. Reading one that is absent or null gives
// the fallback. Mistakes are kept for finish.
type settings struct {
	values   codec.Value
	read     []string
	problems []error
}

func (s *settings) get(key string) codec.Value {
	s.read = append(s.read, key)
	return Untuple(s.values.At(key))
}

func (s *settings) refuse(key, allowed string) {
	s.problems = append(s.problems, fmt.Errorf("%s must be %s, not %.60s", key, allowed, s.values.At(key).JSON()))
}

// finish returns the mistakes, among them any argument that was never read.
func (s *settings) finish() error {
	for _, field := range s.values.Fields {
		if !slices.Contains(s.read, field.Key) && field.Value.Kind != codec.Null {
			s.problems = append(s.problems, fmt.Errorf("the argument %q is not supported", field.Key))
		}
	}
	return errors.Join(s.problems...)
}

// smallInt keeps out numbers that package ops would take for something else, such as ops.KeepDims.
func smallInt(v codec.Value) (int, bool) {
	n, ok := v.Int()
	return n, ok && n > -math.MaxInt32 && n < math.MaxInt32
}

// integer reads an argument that must be given.
func (s *settings) integer(key string) int {
	v := s.get(key)
	if len(v.Items) == 1 {
		v = v.Items[0]
	}
	n, ok := smallInt(v)
	if !ok {
		s.refuse(key, "one whole number")
	}
	return n
}

func (s *settings) integerOr(key string, fallback int) int {
	if s.get(key).Kind == codec.Null {
		return fallback
	}
	return s.integer(key)
}

// integers reads one number or a list of them, in which null is -1.
func (s *settings) integers(key string) []int { return s.integersIn(key, s.get(key)) }

func (s *settings) integersIn(key string, v codec.Value) []int {
	if v.Kind == codec.Null {
		return nil
	}
	if v.Kind != codec.List {
		v = codec.ListOf(v)
	}
	numbers := make([]int, len(v.Items))
	for i, item := range v.Items {
		n, ok := smallInt(item)
		if item.Kind == codec.Null {
			n = -1
		} else if !ok || len(v.Items) > maxRank {
			s.refuse(key, "whole numbers, one an axis")
			return nil
		}
		numbers[i] = n
	}
	return numbers
}

// shape reads dimensions, of which an unknown one is -1.
func (s *settings) shape(key string) []int {
	shape := s.integers(key)
	if slices.ContainsFunc(shape, func(n int) bool { return n < -1 }) {
		s.refuse(key, "a shape")
	}
	return shape
}

func (s *settings) number(key string, fallback float64) float64 {
	v := s.get(key)
	if v.Kind == codec.Null {
		return fallback
	}
	f, ok := v.Float()
	if !ok {
		s.refuse(key, "a number")
	}
	return f
}

func (s *settings) flag(key string, fallback bool) bool {
	v := s.get(key)
	if v.Kind == codec.Null {
		return fallback
	}
	if v.Kind != codec.Bool {
		s.refuse(key, "true or false")
	}
	return v.Bool
}

// fixed accepts an argument only with the value that it has by default.
func (s *settings) fixed(key string, value codec.Value) {
	if v := s.get(key); v.Kind != codec.Null && !v.Equal(value) {
		s.refuse(key, string(value.JSON()))
	}
}

// cast returns the conversion that the argument dtype asks for, if any.
func (s *settings) cast() mapping {
	v := s.get("dtype")
	if v.Kind == codec.Null {
		return identity
	}
	var dtype engine.DType
	// float32 may stand in for float64, but not for a narrower type, which would round.
	if v.Text != "float64" && dtype.UnmarshalText([]byte(v.Text)) != nil {
		s.refuse("dtype", "float32, int32, int64, uint8 or bool")
	}
	return func(x tensor) tensor { return ops.Cast(x, dtype) }
}
