package datasets

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

// IMDB returns 25,000 training and 25,000 test reviews of films. The column "x" is the text as it was
// published, with <br /> for line breaks, and "y" is 0 for a negative review and 1 for a positive one.
//
// The dataset is the Large Movie Review Dataset, by Andrew L. Maas and others (2011).
func IMDB(ctx context.Context, options Options) (train, test data.Dataset[data.Example], err error) {
	return loadIMDB(ctx, imdb, options)
}

// This SHA-256 is the one that other libraries agree on.
var imdb = archive{folder: "aclImdb", source: source{name: "imdb", url: "https://ai.stanford.edu/~amaas/data/sentiment/", files: []remoteFile{
	{"aclImdb_v1.tar.gz", "c40f74a18d3b61f90feba1e17730e0d38e8b97c05fde7008942e91923d1658fe"},
}}}

type review struct {
	file, text string
	label      int32
}

func loadIMDB(ctx context.Context, a archive, options Options) (train, test data.Dataset[data.Example], err error) {
	parts := map[string][]review{}
	// The pattern leaves out the unlabelled reviews, in train/unsup.
	err = a.eachFile(ctx, options, "*/???/[0-9]*.txt", func(name string, content []byte) error {
		steps := strings.Split(name, "/")
		if label := slices.Index([]string{"neg", "pos"}, steps[2]); label >= 0 {
			parts[steps[1]] = append(parts[steps[1]], review{steps[3], string(content), int32(label)})
		}
		return nil
	})
	if err == nil {
		train, err = imdbPart("train", parts["train"])
	}
	if err == nil {
		test, err = imdbPart("test", parts["test"])
	}
	if err != nil {
		return none, none, fmt.Errorf("%s: %w", a.name, err)
	}
	return train, test, nil
}

func imdbPart(name string, reviews []review) (data.Dataset[data.Example], error) {
	// Each class numbers its files from 0, so this order mixes the classes.
	slices.SortFunc(reviews, func(a, b review) int { return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.label, b.label)) })
	texts, labels := make([]string, len(reviews)), make([]int32, len(reviews))
	for i, r := range reviews {
		texts[i], labels[i] = r.text, r.label
	}
	if !slices.Contains(labels, 0) || !slices.Contains(labels, 1) {
		return none, fmt.Errorf("there are no reviews in %s/neg or none in %[1]s/pos", name)
	}
	rows := prim.Shape{len(reviews)}
	return data.FromArrays((*engine.Array)(prim.Wrap(texts, rows)), (*engine.Array)(prim.Wrap(labels, rows))), nil
}
