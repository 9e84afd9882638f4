// Package engine defines what models are made of: symbolic tensors, arrays, variables, and the contracts that a
// program's own parts fulfil. Package keras has aliases of the common ones, so only some parts need to import it.
//
// A [Tensor] stands for a value that is not computed yet. While a model is wired, applying a layer
// to a tensor records a node of the model. When the model is run, each layer's Call is traced, once,
// into a dataflow graph, which is then compiled. So Call builds a computation and never sees numbers.
// An [Array] holds numbers, and a [Variable] is an array that lasts from step to step.
//
// # Your own parts
//
// Each is a pointer to a struct whose exported fields are its arguments, and computes with package ops.
// keras.Register lets it be saved and named in run files.
//
//   - A [Layer] embeds [Base] and has a Call. With weights it is also a [Builder].
//   - A [Loss] or a [Metric] judges an [Outcome]. A metric may also be a [Summarizer], and [Directed].
//   - An [Optimizer] declares a [Slot] for what it remembers, and moves a weight in an [Update]. A [Schedule] gives its rate.
//   - An [Initializer], a [Regularizer] and a [Constraint] are arguments of a [Weight].
package engine
