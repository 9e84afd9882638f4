// Package catalogue holds only tests. They hold the registered classes against Keras's signatures,
// and keep docs/catalogue.md in step with the registry: go test ./internal/catalogue -update.
package catalogue
