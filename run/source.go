package run

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/data/datasets"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/run/internal/feed"
)

type rows = data.Dataset[data.Example]

// source is where rows come from. Its exported fields are its keys in a run file.
type source interface {
	open(ctx context.Context, o *opener) (contents, error)
	cut(all rows) rows
}

// contents is an opened source.
type contents struct {
	rows    rows
	storage storage
	// labels, if set, has the same targets and is cheaper to read. classes, if set, is their order.
	labels  rows
	classes []string
	// overlap is the number of following rows that share values with a row, as windows do.
	overlap int
	// isSeries is set where the order of the rows is that of time.
	isSeries bool
	// target is the name of the table's column that is to be predicted, where the rows come from one.
	target string

	// sample is the first row, as a batch.
	sample data.Batch
	// found is what findLabels gave, once surveyed is set.
	found    *labels
	surveyed bool
}

// forLabels returns the rows that are cheapest to read the targets from.
func (c *contents) forLabels() rows {
	if c.labels.IsZero() {
		return c.rows
	}
	return c.labels
}

type storage uint8

const (
	inMemory storage = iota
	// fileEach is a file for each row, which can be read in any order.
	fileEach
	streamed
)

func stored(s storage, r rows) (contents, error) { return contents{rows: r, storage: s}, r.Err() }

// tabled returns the contents of a file whose columns have names.
func tabled(r rows) (contents, error) {
	c, err := stored(streamed, r)
	for _, column := range r.Schema() {
		if column.Target {
			c.target = column.Name
		}
	}
	return c, err
}

// span has the keys of all sources.
type span struct {
	Skip int  `min:"0"`
	Take *int `min:"1"`
}

func (s span) cut(all rows) rows {
	if s.Skip > 0 {
		all = all.Skip(s.Skip)
	}
	if s.Take != nil {
		all = all.Take(*s.Take)
	}
	return all
}

type sourceKind struct {
	name string
	// short is the key that a lone word stands for, as in {npz: train.npz}.
	short     string
	prototype source
}

// sources is the table of all that data.train and data.validation may name.
var sources = []sourceKind{
	{"csv", "path", &csvSource{}},
	{"jsonl", "path", &jsonlSource{}},
	{"timeseries", "path", &timeSeriesSource{}},
	{"text", "path", &textSource{}},
	{"images", "path", &imageSource{}},
	{"tfrecord", "path", &tfRecordSource{}},
	{"npz", "path", &npzSource{}},
	{"npy", "x", &npySource{}},
	{"idx", "images", &idxSource{}},
	{"dataset", "name", &datasetSource{}},
}

func init() {
	codec.Describe[source]("source", nil)
	for _, s := range sources {
		codec.MustRegister(s.prototype, codec.Class{Name: s.name, BeforeDecode: func(config *codec.Value) error {
			if v := *config; v.Kind == codec.String {
				*config = codec.Value{Kind: codec.Map, Pos: v.Pos, Fields: []codec.Field{{Key: s.short, Pos: v.Pos, Value: v}}}
			}
			return nil
		}})
	}
}

// opener is what the sources of one run share.
type opener struct {
	// validating is set while data.validation is opened.
	validating bool
	progress   io.Writer
	// signature is what the model takes, as far as that is known before the data is.
	signature *feed.Signature
	// trained has the columns of the training rows, once those are open.
	trained []data.Column
	// held is the table of data.validation as the file gives it, if there is one.
	held feed.Table
	// series has those of the table under the training windows.
	series []data.Column
	// parts keeps a dataset from being read once for each of its parts.
	parts map[[2]string]map[string]rows
}

type npzSource struct {
	span
	Path inputPath `required:"true"`
}

func (s *npzSource) open(context.Context, *opener) (contents, error) {
	return stored(inMemory, data.NPZ(string(s.Path), data.FileOptions{}))
}

type npySource struct {
	span
	X inputPath `required:"true"`
	Y inputPath
}

func (s *npySource) open(context.Context, *opener) (contents, error) {
	return stored(inMemory, data.NPY(string(s.X), string(s.Y), data.FileOptions{}))
}

type idxSource struct {
	span
	Images inputPath `required:"true"`
	Labels inputPath
}

func (s *idxSource) open(context.Context, *opener) (contents, error) {
	return stored(inMemory, data.IDX(string(s.Images), string(s.Labels), data.FileOptions{}))
}

type datasetSource struct {
	span
	Name string `required:"true" oneof:"digits mnist fashion_mnist cifar10 imdb"`
	Part string `oneof:"train test"`
	Dir  inputPath
}

var downloads = map[string]func(context.Context, datasets.Options) (train, test rows, err error){
	"mnist":         datasets.MNIST,
	"fashion_mnist": datasets.FashionMNIST,
	"cifar10":       datasets.CIFAR10,
	"imdb":          datasets.IMDB,
}

func (s *datasetSource) open(ctx context.Context, o *opener) (contents, error) {
	if s.Name == "digits" {
		if s.Part != "" || s.Dir != "" {
			return contents{}, errors.New("digits is built in and has one part, so it takes no part and no dir; hold rows out with data.split")
		}
		return stored(inMemory, datasets.Digits())
	}
	whole := [2]string{s.Name, string(s.Dir)}
	if o.parts[whole] == nil {
		train, test, err := downloads[s.Name](ctx, datasets.Options{Dir: string(s.Dir), Progress: o.progress})
		if err != nil {
			return contents{}, err
		}
		o.parts[whole] = map[string]rows{"train": train, "test": test}
	}
	usual := "train"
	if o.validating {
		usual = "test"
	}
	return stored(inMemory, o.parts[whole][cmp.Or(s.Part, usual)])
}
