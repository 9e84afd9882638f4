//go:build !amd64 || purego

package vector

// These say whether the kernels use vectors of eight floats, and of sixteen.
const (
	HasAVX2   = false
	HasAVX512 = false
)
