package keras

// Each of these packages registers its classes, so that any file loads whatever the program imports.
import (
	_ "github.com/argali-ml/argali/initializers"
	_ "github.com/argali-ml/argali/keras/losses"
	_ "github.com/argali-ml/argali/keras/metrics"
	_ "github.com/argali-ml/argali/layers"
	_ "github.com/argali-ml/argali/layers/constraints"
	_ "github.com/argali-ml/argali/layers/regularizers"
	_ "github.com/argali-ml/argali/optimizers"
	_ "github.com/argali-ml/argali/optimizers/schedules"
)
