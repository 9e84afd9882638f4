package cli

import (
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run/internal/results"
)

func predictCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "predict MODEL.keras DATA",
		Short:   "Compute a model's outputs for some data",
		Example: "  argali predict runs/penguins/model.keras new.csv --out species.csv",
	}
	var in inference
	in.attach(c)
	out := c.Flags().String("out", "", "the .npz or .csv `file` to write (default CSV on standard output)")
	completeFlag(c, "out", files(".npz", ".csv"))
	c.RunE = func(_ *cobra.Command, args []string) error {
		if err := in.chooseStrategy(c); err != nil {
			return err
		}
		if !in.writes {
			*out = ""
		}
		if err := checkDestination(*out, args); err != nil {
			return err
		}
		model, fed, err := in.open(c, args[0], args[1])
		if err != nil {
			return err
		}
		if err := checkUnread(*out, fed.paths); err != nil {
			return err
		}
		outputs, err := model.Predict(c.Context(), fed.batches, keras.PredictOptions{Strategy: in.strategy, Progress: c.ErrOrStderr()})
		if err != nil {
			return blame(err, args[0], args[1])
		}
		if !in.writes {
			return nil
		}
		columns := make([]data.Column, len(outputs))
		for i, name := range model.OutputNames() {
			columns[i] = data.Column{Name: name, Values: outputs[i]}
		}
		if extension(*out) != ".npz" {
			if columns, err = in.signature.Table(outputs); err != nil {
				return blame(err, args[0], args[1])
			}
		}
		columns = append(fed.origins, columns...)
		if *out == "" {
			return results.WriteCSV(c.OutOrStdout(), columns)
		}
		return writePredictions(*out, columns)
	}
	return c
}

// checkDestination refuses, before any work, a file that cannot or should not be written.
func checkDestination(out string, inputs []string) error {
	if out == "" {
		return nil
	}
	if ending := extension(out); ending != ".npz" && ending != ".csv" {
		return misusef("--out must end in .npz or .csv, and %s does not", out)
	}
	if err := checkUnread(out, inputs); err != nil {
		return err
	}
	return atomicfile.CheckWritable(out)
}

// checkUnread refuses to write one of some files, or one that their patterns match.
func checkUnread(out string, inputs []string) error {
	for _, input := range inputs {
		matches, _ := filepath.Glob(input) // what is no pattern matches nothing
		for _, read := range append(matches, input) {
			if isSameFile(read, out) {
				return misusef("--out would replace %s, which is being read; name another file", read)
			}
		}
	}
	return nil
}

func isSameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

func writePredictions(path string, columns []data.Column) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if extension(path) == ".npz" {
		return data.WriteNPZ(path, columns...)
	}
	return atomicfile.Write(path, func(w io.Writer) error { return results.WriteCSV(w, columns) })
}
