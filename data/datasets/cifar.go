package datasets

import (
	"context"
	"fmt"
	"path"

	"github.com/argali-ml/argali/data"
)

// CIFAR10 returns 50,000 training and 10,000 test photos of 32 by 32 pixels in red, green and blue,
// from 0 to 255. The classes, from 0, are airplane, automobile, bird, cat, deer, dog, frog, horse,
// ship and truck.
//
// The dataset is from "Learning Multiple Layers of Features from Tiny Images" by Alex Krizhevsky (2009).
func CIFAR10(ctx context.Context, options Options) (train, test data.Dataset[data.Example], err error) {
	return loadCIFAR(ctx, cifar10, options)
}

// This SHA-256 is the one that other libraries agree on.
var cifar10 = archive{folder: "cifar-10-batches-bin", source: source{name: "cifar-10", url: "https://www.cs.toronto.edu/~kriz/", files: []remoteFile{
	{"cifar-10-binary.tar.gz", "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"},
}}}

const (
	cifarSide    = 32
	cifarClasses = 10
	cifarPlane   = cifarSide * cifarSide
	// A record is a label, and then the red, the green and the blue plane.
	cifarRecord = 1 + 3*cifarPlane
)

func loadCIFAR(ctx context.Context, a archive, options Options) (train, test data.Dataset[data.Example], err error) {
	files := map[string][]byte{}
	err = a.eachFile(ctx, options, "*_batch*.bin", func(name string, content []byte) error {
		files[path.Base(name)] = content
		return nil
	})
	if err == nil {
		train, err = cifarPart(files, "data_batch_1.bin", "data_batch_2.bin", "data_batch_3.bin", "data_batch_4.bin", "data_batch_5.bin")
	}
	if err == nil {
		test, err = cifarPart(files, "test_batch.bin")
	}
	if err != nil {
		return none, none, fmt.Errorf("%s: %w", a.name, err)
	}
	return train, test, nil
}

// none is the zero dataset.
var none data.Dataset[data.Example]

func cifarPart(files map[string][]byte, names ...string) (data.Dataset[data.Example], error) {
	var labels []int32
	pixels := make([]uint8, 0, len(names)*len(files[names[0]]))
	for _, name := range names {
		records := files[name]
		if len(records) == 0 || len(records)%cifarRecord != 0 {
			return none, fmt.Errorf("%s is missing, or is not whole records of %d bytes", name, cifarRecord)
		}
		for ; len(records) > 0; records = records[cifarRecord:] {
			if records[0] >= cifarClasses {
				return none, fmt.Errorf("%s has the label %d, but there are %d classes", name, records[0], cifarClasses)
			}
			labels = append(labels, int32(records[0]))
			for at := 1; at <= cifarPlane; at++ {
				pixels = append(pixels, records[at], records[at+cifarPlane], records[at+2*cifarPlane])
			}
		}
	}
	return labelled(pixels, labels, cifarSide, 3), nil
}
