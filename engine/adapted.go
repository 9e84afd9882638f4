package engine

import "github.com/argali-ml/argali/internal/wiring"

// adapted is what a layer's Base knows of what the layer has learned outside its variables.
type adapted struct {
	revision uint64
	keeper   wiring.Keeper
}

// Revise notes that a layer's Call would now trace something else.
func (internals) Revise(layer Layer) { layer.base().adapted.revision++ }

// Revision returns a number that grows whenever a layer, or one inside it, is revised.
func (internals) Revision(layer Layer) (sum uint64) {
	walk(layer, func(inner Layer) { sum += inner.base().adapted.revision })
	return sum
}

// SetKeeper has a layer's vocabulary saved and loaded with its weights.
func (internals) SetKeeper(layer Layer, keeper wiring.Keeper) { layer.base().adapted.keeper = keeper }

// Keeper returns what SetKeeper was given, or nil.
func (internals) Keeper(layer Layer) wiring.Keeper { return layer.base().adapted.keeper }

// Describe names a layer in a message.
func (internals) Describe(layer Layer) string { return describe(layer) }
