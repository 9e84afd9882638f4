package wiring

// CallbackError is why a callback does not suit a Fit. A run file finds the callback's line by it.
type CallbackError struct {
	// Index is the callback's position among all, from 0.
	Index int
	Class string
	Err   error
}

func (e *CallbackError) Error() string { return e.Class + ": " + e.Err.Error() }

func (e *CallbackError) Unwrap() error { return e.Err }
