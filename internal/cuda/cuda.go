// Package cuda runs programs on NVIDIA GPUs. It does so only in a build with the tag gpu; in any
// other, [List] and [Open] fail with [ErrNotBuilt].
package cuda

import "errors"

// ErrNotBuilt says how to get a build that can use a GPU.
var ErrNotBuilt = errors.New("this build has no GPU back end; make one with tools/build-gpu, as docs/gpu.md describes")

// Info describes a GPU.
type Info struct {
	Index int
	Name  string
	Bytes int64
}

// Precision says how matrix products and convolutions compute. All else is float32 regardless.
type Precision uint8

// The precisions.
const (
	Float32       Precision = iota
	TF32                    // factors may be rounded to 10 bits of mantissa
	MixedBFloat16           // factors are rounded to 7
)
