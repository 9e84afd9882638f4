package engine

import (
	"fmt"

	"github.com/argali-ml/argali/internal/codec"
)

func init() {
	codec.Describe[Layer]("layer", dropCommonLayerKeys)
	codec.Describe[Initializer]("initializer", nil)
	codec.Describe[Regularizer]("regularizer", nil)
	codec.Describe[Constraint]("constraint", nil)
}

// dropCommonLayerKeys vets what Keras lets every layer have, where the layer has no field for it.
func dropCommonLayerKeys(config *codec.Value) error {
	policy := config.At("dtype")
	if name := policy.At("config", "name"); name.Kind != codec.Null {
		policy = name
	}
	if policy.Kind != codec.Null && policy.Text != "float32" {
		return fmt.Errorf("dtype %s is not supported: layers compute in float32", policy.JSON())
	}
	config.Delete("dtype")
	config.Delete("autocast")
	if config.At("activity_regularizer").Kind == codec.Null {
		config.Delete("activity_regularizer")
	}
	return nil
}
