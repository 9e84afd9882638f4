package keras

import (
	"errors"
	"fmt"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/optimize"
)

// RegisterOptions name a class for [RegisterWith].
type RegisterOptions struct {
	// Package qualifies the name in files, as in "Custom>Scale". The default is "Custom", as in Keras.
	Package string
	// Name is that of the class. The default is the name of the Go type.
	Name string

	_ [0]func()
}

// Register lets a program's own classes be saved, loaded and named in run files. Each prototype is a
// pointer to a struct, such as &Scale{}, that is a layer, loss, metric, optimizer, schedule,
// initializer, regularizer, constraint or callback. Its exported fields are its arguments, under their names in
// snake case. Tags may say more of one:
//
//	keras:"beta_1"      its name in files; "-" leaves it out
//	required:"true"     it must be given
//	oneof:"valid same"  the values that it may have
//	min:"0" max:"1"     its bounds; above and below are exclusive ones
//
// Unexported fields are not saved, so saving refuses one that was given a value, other than by a layer's Build or Call.
// The tag keras:"-" allows that.
//
// Registering a type again does nothing. A name that another type has is an error.
func Register(prototypes ...any) error {
	var problems []error
	for _, prototype := range prototypes {
		problems = append(problems, RegisterWith(prototype, RegisterOptions{}))
	}
	return errors.Join(problems...)
}

// RegisterWith is [Register] under a chosen name, such as that of a Python class that the type stands for.
func RegisterWith(prototype any, o RegisterOptions) error {
	class := codec.Class{Name: o.Name, Package: o.Package}
	if class.Package == "" {
		class.Package = "Custom"
	}
	var results []error
	if optimizer, ok := prototype.(engine.Optimizer); ok {
		results = append(results, codec.Register(optimizer, optimize.Class(optimizer, class)))
	}
	results = registerIf[Layer](results, prototype, class)
	results = registerIf[engine.Loss](results, prototype, class)
	results = registerIf[engine.Metric](results, prototype, class)
	results = registerIf[engine.Schedule](results, prototype, class)
	results = registerIf[Initializer](results, prototype, class)
	results = registerIf[Regularizer](results, prototype, class)
	results = registerIf[Constraint](results, prototype, class)
	results = registerIf[Callback](results, prototype, class)
	if len(results) == 0 {
		return fmt.Errorf("cannot register %T: it is no pointer to a layer, loss, metric, optimizer, schedule, "+
			"initializer, regularizer, constraint or callback", prototype)
	}
	return errors.Join(results...)
}

// registerIf appends the result of registering a prototype as an I, if it is one.
func registerIf[I any](results []error, prototype any, class codec.Class) []error {
	if object, ok := prototype.(I); ok {
		return append(results, codec.Register(object, class))
	}
	return results
}
