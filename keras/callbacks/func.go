package callbacks

import "github.com/argali-ml/argali/keras"

// Func is a callback made of a function, which is called for every event. It stands for Keras's LambdaCallback.
type Func func(e *keras.Event) error

// On implements [keras.Callback].
func (f Func) On(e *keras.Event) error { return f(e) }
