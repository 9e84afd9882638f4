package vector

import "testing"

func TestSubnormalsAreFlushedOnlyMeanwhile(t *testing.T) {
	halved := func() float32 {
		result := make([]float32, 8)
		MulAdd()(result, []float32{0x1p-126}, []float32{0.5}, []float32{0})
		return result[0]
	}
	mode := FlushSubnormals()
	during := halved()
	mode.Restore()
	if flushes := active.swapControl != nil; (during == 0) != flushes || halved() != 0x1p-127 {
		t.Errorf("half the least normal number is %g while flushing, and %g afterwards", during, halved())
	}
}
