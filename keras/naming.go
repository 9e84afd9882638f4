package keras

import "github.com/argali-ml/argali/internal/wiring"

// snakeCase spells a class as Keras does in default names and in weight files.
func snakeCase(class string) string { return wiring.SnakeCase(class) }
