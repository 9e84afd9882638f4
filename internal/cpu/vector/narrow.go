//go:build !amd64 || purego

package vector

// HasAVX2 and HasAVX512 say whether the kernels use vectors of eight and of sixteen floats.
const HasAVX2, HasAVX512 = false, false
