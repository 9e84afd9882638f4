package keras

// Apply wires a layer to its arguments and returns its output. The same pointer is the same layer,
// with the same weights, however often it is applied.
func Apply(layer Layer, args ...Argument) Tensor { return internals.Connect(layer, args...) }

// NameOf returns a layer's name: its own, or else the one that it got in the first model made of it.
func NameOf(layer Layer) string {
	if internals.IsNil(layer) {
		return ""
	}
	return internals.Name(layer)
}

// WeightsOf returns the variables of a layer or a model, and of all layers inside it, in Keras's
// order. A layer has none until it is first applied.
func WeightsOf(layer Layer) []*Variable {
	if internals.IsNil(layer) {
		return nil
	}
	return internals.Variables(layer)
}

// TrainableWeightsOf returns those of [WeightsOf] that an optimizer updates.
func TrainableWeightsOf(layer Layer) []*Variable {
	if !IsTrainable(layer) {
		return nil
	}
	var trainable []*Variable
	for _, v := range WeightsOf(layer) {
		if v.Trainable() {
			trainable = append(trainable, v)
		}
	}
	return trainable
}

// IsTrainable reports whether a layer or a model is not frozen.
func IsTrainable(layer Layer) bool { return !internals.IsNil(layer) && !internals.Frozen(layer) }

// SetTrainable freezes or thaws a layer or a model, and all layers inside it. It takes effect with
// the next epoch, with no need to compile again.
func SetTrainable(layer Layer, trainable bool) {
	if !internals.IsNil(layer) {
		internals.SetFrozen(layer, !trainable)
	}
}
