//go:build !linux

package atomicfile

func swap(fresh, old string) error { return swapInSteps(fresh, old) }
