// Package layout holds only a test: that imports point down the list in docs/architecture.md.
package layout
