package estimator

import (
	"errors"

	"github.com/argali-ml/argali/keras"
)

// rowFault is a fault in the data that one of this package's own maps over it has found.
type rowFault struct{ error }

func (f rowFault) Unwrap() error { return f.error }

func faultInRows(cause error) error { return &keras.DataError{Err: rowFault{cause}} }

// withoutMap takes the words of data.Map off such a fault, since the user wrote no map.
func withoutMap(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		if _, found := errors.AsType[rowFault](err); !found {
			return err
		}
		var parts []error
		for _, part := range joined.Unwrap() {
			parts = append(parts, withoutMap(part))
		}
		return errors.Join(parts...)
	}
	cause, found := errors.AsType[rowFault](err)
	if fault, inData := errors.AsType[*keras.DataError](err); found && inData {
		return &keras.DataError{Validation: fault.Validation, Err: cause.error}
	}
	return err
}
