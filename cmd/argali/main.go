// Argali trains, evaluates and runs Keras models. See "argali help".
package main

import "github.com/argali-ml/argali/run/cli"

func main() { cli.Main() }
