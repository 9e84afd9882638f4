// Package engine defines what models are made of: symbolic tensors, arrays, variables, and the
// contracts that layers, initializers, losses, metrics and optimizers fulfil. Package keras repeats
// these names, so most programs need not import it.
//
// A [Tensor] stands for a value that is not computed yet. While a model is wired, applying a layer
// to a tensor records a node of the model. When the model is run, each layer's Call is traced, once,
// into a dataflow graph, which is then compiled. So Call builds a computation and never sees numbers.
package engine
