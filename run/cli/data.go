package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run"
	"github.com/argali-ml/argali/run/internal/feed"
	"github.com/argali-ml/argali/run/internal/rundoor"
)

type batches = data.Dataset[data.Batch]

// fed is DATA, opened.
type fed struct {
	batches batches
	// origins says which file each row is, where there is one for each.
	origins []data.Column
	// paths are those that DATA names in turn.
	paths []string
}

// usefulFlags lists the flags for tables that other formats take too.
var usefulFlags = map[format][]string{
	jsonFile:   {"target", "select", "drop", "skip-missing-target", "encoding"},
	recordFile: {"target"},
	textFile:   {"encoding"},
	textFolder: {"encoding"},
}

func (in *inference) read(c *cobra.Command, path string) (opened fed, err error) {
	kind := in.formatOf(path)
	if kind != csvFile {
		err = in.table.refuse(string(kind), usefulFlags[kind]...)
	}
	if len(in.set) > 0 && kind != runFile && in.table.like == "" {
		err = errSetWithoutRunFile(path)
	}
	if err = cmp.Or(err, in.chooseTarget()); err != nil {
		return opened, err
	}
	var rows data.Dataset[data.Example]
	switch text := (data.TextOptions{Encoding: in.table.given.Encoding}); kind {
	case runFile:
		held, err := rundoor.Open[run.Options]().Validation(c.Context(), path, in.batchSize, run.Options{Set: in.set, Progress: c.ErrOrStderr()})
		in.signature.Chosen = held.Target
		return fed{batches: held.Batches, paths: held.Paths}, err
	case imageSource:
		return in.readImages(c, path)
	case textFile:
		opened.batches = data.TextLines(path, text).Batch(in.batchSize)
		return opened, opened.batches.Err()
	case textFolder:
		rows = data.TextFolder(path, text)
	case npyFile:
		rows = data.NPY(path, "", data.FileOptions{})
	case npzFile:
		rows = data.NPZ(path, data.FileOptions{})
	case recordFile:
		rows = in.readRecords(path)
	default:
		rows, err = in.readTable(c, feed.Table{Path: path, IsJSON: kind == jsonFile})
	}
	// The rows may lack a column that was padded in training, such as the target.
	paddings := maps.Clone(in.signature.Padding)
	for name := range paddings {
		if !slices.ContainsFunc(rows.Schema(), func(c data.ColumnType) bool { return c.Name == name }) {
			delete(paddings, name)
		}
	}
	return fed{batches: paddings.Batch(rows, in.batchSize)}, cmp.Or(err, rows.Err())
}

// chooseTarget notes --target, which cannot say which of several outputs it is for.
func (in *inference) chooseTarget() error {
	sig := &in.signature
	if sig.Chosen = in.table.given.Target; sig.Chosen == "" || len(sig.Targets) == 1 {
		return nil
	}
	var columns []string
	for _, t := range sig.Targets {
		columns = append(columns, cmp.Or(t.Column, t.Output))
	}
	return misusef("--target is for a model with one output; this one finds the targets of its %d by name: %s", len(columns), feed.Listed(columns))
}

func (in *inference) readTable(c *cobra.Command, table feed.Table) (rows data.Dataset[data.Example], err error) {
	sig := &in.signature
	if table.Options, err = in.table.options(c, in.set); err != nil {
		return rows, err
	}
	if selected := in.table.given.Select; len(selected) > 0 {
		if len(sig.Inputs) > 1 {
			return rows, misusef("--select is for a model with one input; this one finds its %d by name", len(sig.Inputs))
		}
		// The flag is about the input alone, while the select of --like may leave out weights.
		sig.Columns, table.Options.Select = selected, nil
	}
	if len(sig.Inputs) == 1 && sig.Inputs[0].Tensor.DType() != keras.String && len(table.Options.Names) == 0 {
		if table, err = table.Numbered(c.Context(), true); err != nil {
			return rows, err
		}
		if names := table.Options.Names; len(names) > 0 {
			if len(names) == len(sig.Columns) && len(in.table.given.Select) == 0 {
				table.Options.Names = sig.Columns
			}
			c.PrintErrf("%s: it has no header, so its columns are taken to be %s\n", table.Path, feed.Listed(table.Options.Names))
		}
	}
	// The model may have no use for a column that a flag names, and a slip in the name would go unnoticed.
	if err := table.Require(in.table.columns()...); err != nil {
		return rows, err
	}
	table, err = sig.Narrowed(table, in.targets)
	if target := table.Options.Target; err == nil && slices.ContainsFunc(in.table.given.Drop, func(name string) bool { return strings.EqualFold(name, target) }) {
		err = misusef("--drop names %q, which is the target; --target chooses another", target)
	}
	return table.Rows(), err
}

// readRecords reads the features that the inputs are named after with their types and shapes.
func (in *inference) readRecords(path string) data.Dataset[data.Example] {
	options := data.TFRecordOptions{Target: in.table.given.Target, Types: map[string]keras.DType{}, Shapes: map[string][]int{}}
	found := data.TFRecord[data.Example](path, options)
	for _, column := range found.Schema() {
		if t := in.signature.Targets; len(t) == 1 && options.Target == "" && column.Name == t[0].Column {
			options.Target = column.Name
		}
		at := slices.IndexFunc(in.signature.Inputs, func(p feed.Port) bool { return p.Name == column.Name })
		if at < 0 {
			continue
		}
		input := in.signature.Inputs[at].Tensor
		if column.DType == keras.String && input.DType() != keras.String {
			options.Types[column.Name] = keras.Uint8
		}
		if input.Rank() > 2 {
			options.Shapes[column.Name] = input.Shape()[1:]
		}
	}
	if found.Err() != nil {
		return found
	}
	return data.TFRecord[data.Example](path, options)
}

func (in *inference) readImages(c *cobra.Command, path string) (opened fed, err error) {
	image, takesImages := in.signature.ImageOptions()
	if !takesImages {
		return opened, fmt.Errorf("%s: the model takes no images, which would need one input of shape (height, width, channels), with 1, 3 or 4 channels", path)
	}
	options := data.ImageFolderOptions{Image: image, LabelMode: "none"}
	if in.targets {
		if options.LabelMode = "int"; len(in.signature.Targets[0].Classes) > 0 {
			options.LabelMode = "name"
		}
	}
	files, err := data.Collect(c.Context(), data.ImageFiles(path, options).Batch(in.batchSize))
	if err != nil {
		return opened, err
	}
	opened.origins = []data.Column{{Name: "file", Values: files.Get(feed.OnlyInput)}}
	opened.batches = data.ImageFolder(path, options).Batch(in.batchSize)
	return opened, opened.batches.Err()
}
