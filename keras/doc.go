// Package keras builds, trains, evaluates, saves and loads models, with the names, the defaults and
// the arithmetic of Keras 3.
//
// Wire a model with [NewSequential] or [NewModel], choose its optimizer, loss and metrics with
// [Model.Compile], and train it with [Model.Fit]. [Model.Save] writes a .keras file that Keras
// opens, and [Load] opens one that Keras wrote.
//
// Whatever can be configured is a struct whose fields are Keras's arguments and whose zero value is
// Keras's default. A field is a pointer where Go's zero is legal and differs from that default:
//
//	&layers.Dense{Units: 10, UseBias: new(false)}
package keras

import "github.com/argali-ml/argali/internal/enginedoor"

var internals = enginedoor.Open()
