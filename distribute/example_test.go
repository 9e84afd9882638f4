package distribute_test

import (
	"fmt"

	"github.com/argali-ml/argali/distribute"
)

func ExampleStrategy_WithPrecision() {
	strategy := distribute.OneDevice("cpu:0").WithPrecision(distribute.TF32)
	fmt.Println(strategy.Err())
	// Output: the precision tf32 needs a GPU; cpu:0 computes in float32
}
