package run

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/data/datasets"
	"github.com/argali-ml/argali/internal/codec"
)

type rows = data.Dataset[data.Example]

// source is where rows come from. Its exported fields are its keys in a run file.
type source interface {
	open(ctx context.Context, o *opener) (rows, error)
}

// sources is the table of all that data.train and data.validation may name.
var sources = []struct {
	name string
	// short is the key that a lone word stands for, as in {npz: train.npz}.
	short     string
	prototype source
}{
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
	// parts keeps a dataset from being read once for each of its parts.
	parts map[datasetSource]map[string]rows
}

type npzSource struct {
	Path inputPath `required:"true"`
}

func (s *npzSource) open(context.Context, *opener) (rows, error) {
	return checked(data.NPZ(string(s.Path), data.FileOptions{}))
}

type npySource struct {
	X inputPath `required:"true"`
	Y inputPath
}

func (s *npySource) open(context.Context, *opener) (rows, error) {
	return checked(data.NPY(string(s.X), string(s.Y), data.FileOptions{}))
}

type idxSource struct {
	Images inputPath `required:"true"`
	Labels inputPath
}

func (s *idxSource) open(context.Context, *opener) (rows, error) {
	return checked(data.IDX(string(s.Images), string(s.Labels), data.FileOptions{}))
}

func checked(r rows) (rows, error) { return r, r.Err() }

type datasetSource struct {
	Name string `required:"true" oneof:"digits mnist fashion_mnist"`
	Part string `oneof:"train test"`
	Dir  inputPath
}

var downloads = map[string]func(context.Context, datasets.Options) (train, test rows, err error){
	"mnist":         datasets.MNIST,
	"fashion_mnist": datasets.FashionMNIST,
}

func (s *datasetSource) open(ctx context.Context, o *opener) (rows, error) {
	if s.Name == "digits" {
		if s.Part != "" || s.Dir != "" {
			return rows{}, errors.New("digits is built in and has one part, so it takes no part and no dir; hold rows out with data.split")
		}
		return datasets.Digits(), nil
	}
	whole := datasetSource{Name: s.Name, Dir: s.Dir}
	if o.parts[whole] == nil {
		train, test, err := downloads[s.Name](ctx, datasets.Options{Dir: string(s.Dir), Progress: o.progress})
		if err != nil {
			return rows{}, err
		}
		o.parts[whole] = map[string]rows{"train": train, "test": test}
	}
	usual := "train"
	if o.validating {
		usual = "test"
	}
	return o.parts[whole][cmp.Or(s.Part, usual)], nil
}
