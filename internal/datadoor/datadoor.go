// Package datadoor lets the packages above data reach what it keeps from users. It is generic only because data,
// which defines datasets and passes, imports it.
package datadoor

import (
	"reflect"

	"github.com/argali-ml/argali/internal/wiring"
)

// Open returns the inside of package data, given data.Dataset[data.Batch] and data.Pass.
func Open[Batches, Pass any]() Inside[Batches, Pass] { return wiring.Open[Inside[Batches, Pass]]() }

// Inside is what lies behind the door.
type Inside[Batches, Pass any] interface {
	// Fields lists the parts of an element that become columns.
	Fields(element reflect.Type) ([]wiring.Field, error)
	// Deal returns a pass that reads only one worker's files of a dataset, and skips nothing.
	Deal(d Batches, pass Pass, index, count int) (Pass, error)
}
