package engine

import "github.com/argali-ml/argali/internal/wiring"

// adapted is what a layer's Base knows of what the layer has learned outside its variables.
type adapted struct {
	revision uint64
	keeper   wiring.Keeper
}

func (internals) Revise(layer Layer) { layer.base().adapted.revision++ }

func (internals) Revision(layer Layer) (sum uint64) {
	walk(layer, func(inner Layer) { sum += inner.base().adapted.revision })
	return sum
}

func (internals) SetKeeper(layer Layer, keeper wiring.Keeper) { layer.base().adapted.keeper = keeper }

func (internals) Keeper(layer Layer) wiring.Keeper { return layer.base().adapted.keeper }

func (internals) Describe(layer Layer) string { return describe(layer) }
