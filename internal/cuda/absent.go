//go:build !gpu

package cuda

import (
	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/function"
)

// List fails with [ErrNotBuilt].
func List() ([]Info, error) { return nil, ErrNotBuilt }

// Open fails with [ErrNotBuilt].
func Open(int, Precision) (function.Device, error) { return nil, ErrNotBuilt }

// Controlled is never reached, since no device can be opened.
func Controlled(opened function.Device, _ Controls) function.Device { return opened }

// Link fails with [ErrNotBuilt].
func Link([]function.Device, collective.World) ([]function.Device, error) { return nil, ErrNotBuilt }
