//go:build !amd64 || purego

package vector

// HasAVX512 says whether the kernels use vectors of sixteen floats.
const HasAVX512 = false
