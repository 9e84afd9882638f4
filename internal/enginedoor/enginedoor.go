// Package enginedoor lets Argali's other packages reach what package engine keeps from users.
package enginedoor

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/wiring"
)

// Inside is what lies behind the door.
type Inside = wiring.Engine[engine.Tensor, engine.Layer, engine.Argument, engine.Call, engine.Build, engine.Variable, engine.Weight]

// Open returns the inside of package engine.
func Open() Inside { return wiring.Open[Inside]() }
