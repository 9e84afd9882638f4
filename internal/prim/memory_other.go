//go:build !linux && !darwin

package prim

func hostMemory() int64 { return 0 }
