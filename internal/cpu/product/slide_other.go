//go:build !amd64 || purego

package product

func (convolution) sliding(job, []walk) func() { return nil }
