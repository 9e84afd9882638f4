package run

import (
	"cmp"
	"context"
	"fmt"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/run/internal/rundoor"
)

// backstage is what the command sees through rundoor.
type backstage struct{}

func init() { wiring.Offer[rundoor.Inside[Options]](backstage{}) }

func (backstage) Validation(ctx context.Context, path string, size int, options Options) (held rundoor.Validation, err error) {
	d, err := read(ctx, path, options)
	if err != nil {
		return held, err
	}
	d.readSignature()
	s := d.supply()
	if len(d.signature.Inputs) > 0 { // otherwise the model finds its columns by name
		d.checkValidationColumns(s)
	}
	if d.err() == nil && s.validation.rows.IsZero() {
		d.problemf(d.pos("data"), "there are no validation rows; give data.validation or data.split")
	}
	if err := d.errOrCancelled(); err != nil {
		return held, err
	}
	withStrings(d.root.At("data"), func(v *codec.Value) {
		if v.Resolved != nil && *v.Resolved != "" {
			held.Paths = append(held.Paths, *v.Resolved)
		}
	})
	held.Batches, held.Target = s.batch(s.validation.rows, size), s.validation.target
	return held, held.Batches.Err()
}

func (backstage) CSVOptions(ctx context.Context, path string, options Options) (data.CSVOptions, error) {
	d, err := read(ctx, path, options)
	if err != nil {
		return data.CSVOptions{}, err
	}
	s, _ := d.dataSection()
	for _, from := range []source{s.Validation, s.Train} {
		if table, ok := from.(*csvSource); ok {
			return table.options(), d.err()
		}
	}
	return data.CSVOptions{}, cmp.Or(d.err(), fmt.Errorf("%s: its data has no csv source", path))
}
