package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run/internal/feed"
)

// tableKeys are those of all sources whose columns have names.
type tableKeys struct {
	span
	Path              inputPath `required:"true"`
	Target            string
	Select, Drop      []string
	Types             map[string]keras.DType
	SkipMissingTarget bool
	Encoding          string
}

func (k tableKeys) options() data.CSVOptions {
	return data.CSVOptions{
		Target: k.Target, Select: k.Select, Drop: k.Drop, Types: k.Types, SkipMissingTarget: k.SkipMissingTarget, Encoding: k.Encoding,
	}
}

// tableSource is a source that has tableKeys.
type tableSource interface{ keys() *tableKeys }

func (k *tableKeys) keys() *tableKeys { return k }

// keepOwnChoice forgets a select that a validation source has from data.train, and what both sources drop. The
// training columns show their effect, and the validation file may lack what was dropped.
func (k *tableKeys) keepOwnChoice(written codec.Value, train source) {
	if written.At("select").Kind == codec.Null {
		k.Select = nil
	}
	if table, ok := train.(tableSource); ok {
		k.Drop = feed.Except(k.Drop, table.keys().Drop)
	}
}

// openTable reads a table with the types of the training rows, or else those of the model's inputs.
func (o *opener) openTable(table feed.Table) (contents, error) {
	if o.validating {
		o.held = table
		table, err := o.signature.Like(table, o.trained)
		if err != nil {
			return contents{}, err
		}
		return tabled(table.Rows())
	}
	table = o.signature.Typed(table)
	o.signature.Missing, o.signature.Strip = table.Options.Missing, table.Options.Strip
	return tabled(table.Rows())
}

type jsonlSource struct{ tableKeys }

func (s *jsonlSource) open(_ context.Context, o *opener) (contents, error) {
	return o.openTable(feed.Table{Path: string(s.Path), Options: s.options(), IsJSON: true})
}

type csvSource struct {
	tableKeys
	Names       []string
	SkipRows    int `min:"0"`
	Delimiter   string
	NoQuotes    bool
	DecimalMark string
	Missing     []string
	Strip       map[string]string
}

func (s *csvSource) options() data.CSVOptions {
	o := s.tableKeys.options()
	o.Names, o.SkipRows, o.Delimiter, o.NoQuotes = s.Names, s.SkipRows, s.Delimiter, s.NoQuotes
	o.DecimalMark, o.Missing, o.Strip = s.DecimalMark, s.Missing, s.Strip
	return o
}

func (s *csvSource) open(ctx context.Context, o *opener) (contents, error) {
	table, err := feed.Table{Path: string(s.Path), Options: s.options()}.Numbered(ctx, false)
	if err != nil {
		return contents{}, err
	}
	return o.openTable(table)
}

// timeSeriesSource slides a window over the rows of a CSV file.
type timeSeriesSource struct {
	csvSource
	SequenceLength int  `required:"true" min:"1"`
	SequenceStride *int `min:"1"`
	SamplingRate   *int `min:"1"`
	// Horizon is how many rows after a window's last the target is.
	Horizon *int `min:"0"`
}

func (s *timeSeriesSource) open(ctx context.Context, o *opener) (contents, error) {
	if s.Target == "" {
		return contents{}, errors.New("a time series needs a target: the column whose later value is to be predicted")
	}
	if s.SkipMissingTarget {
		return contents{}, errors.New("skip_missing_target would leave gaps in a time series")
	}
	stride, rate, horizon := max(orZero(s.SequenceStride), 1), max(orZero(s.SamplingRate), 1), 1
	if s.Horizon != nil {
		horizon = *s.Horizon
	}
	own := feed.Table{Path: string(s.Path), Options: s.options()}
	file, err := o.signature.Like(own, o.series)
	if err = cmp.Or(err, own.CheckKeeps(o.series)); err != nil {
		return contents{}, err
	}
	table, err := data.Collect(ctx, file.Rows().Batch(surveyRows))
	if err != nil {
		return contents{}, err
	}
	o.series = table.Columns
	target := table.Columns[slices.IndexFunc(table.Columns, func(c data.Column) bool { return c.Target })]
	// The target's past is a feature, unless the window would then hold the answer.
	features := slices.DeleteFunc(slices.Clone(table.Columns), func(c data.Column) bool {
		return c.Target && (horizon == 0 || c.Values.DType() == keras.String)
	})
	series, err := o.signature.Stack(features)
	if err == nil {
		err = cmp.Or(feed.CheckComplete(features, 0), o.signature.CheckWhole(features, 0))
	}
	if err != nil {
		return contents{}, fmt.Errorf("%s: %w", s.Path, err)
	}
	if needed := float64(s.SequenceLength-1)*float64(rate) + float64(horizon) + 1; needed > float64(table.Rows()) {
		return contents{}, fmt.Errorf("%s: a window and its target span %.0f rows, but the file has %d", s.Path, needed, table.Rows())
	}
	lead := (s.SequenceLength-1)*rate + horizon
	targets := (*keras.Array)((*prim.Array)(target.Values).Rows(lead, table.Rows()))
	windows := data.TimeSeries(series, targets, s.SequenceLength, data.TimeSeriesOptions{SequenceStride: stride, SamplingRate: rate})
	return contents{rows: windows, overlap: lead / stride, isSeries: true, target: target.Name}, windows.Err()
}
