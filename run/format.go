package run

import "github.com/argali-ml/argali/internal/codec"

// newestFormat is that of the run files which this release reads. A file that names none has format 1, in every release.
const newestFormat = 1

// checkFormat refuses a file of a later release, whose other keys may mean something else.
func checkFormat(root codec.Value) error {
	v := root.At("format")
	if format, _ := v.Int(); format > newestFormat {
		return codec.Errorf(v.Pos, "this run file is for a newer Argali: it has format %d, but this one reads up to format %d; upgrade it", format, newestFormat)
	}
	return nil
}
