//go:build !linux

package distribute

func hostMemory() int64 { return 0 }
