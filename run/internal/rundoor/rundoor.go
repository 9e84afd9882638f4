// Package rundoor lets the command read a run file's data. It is generic only because run, which defines the
// options, imports it.
package rundoor

import (
	"context"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/wiring"
)

// Open returns the inside of package run, given run.Options.
func Open[Options any]() Inside[Options] { return wiring.Open[Inside[Options]]() }

// Inside is what lies behind the door.
type Inside[Options any] interface {
	// Validation returns the rows that a run file validates on, in batches of a size: data.validation, or
	// those that data.split or fit.validation_split hold out.
	Validation(ctx context.Context, path string, size int, options Options) (Validation, error)
	// CSVOptions returns how a run file reads CSV files: as its data.validation does, or else its data.train.
	CSVOptions(ctx context.Context, path string, options Options) (data.CSVOptions, error)
}

// Validation is the held-out rows of a run file, with the columns of their source.
type Validation struct {
	Batches data.Dataset[data.Batch]
	// Target is the column that the source has for its target, if any.
	Target string
	// Paths are the files, folders and patterns that the run file's data names.
	Paths []string
}
