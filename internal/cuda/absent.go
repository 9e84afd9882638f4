//go:build !gpu

package cuda

import "github.com/argali-ml/argali/internal/function"

// List fails with [ErrNotBuilt].
func List() ([]Info, error) { return nil, ErrNotBuilt }

// Open fails with [ErrNotBuilt].
func Open(int, Precision) (function.Device, error) { return nil, ErrNotBuilt }
