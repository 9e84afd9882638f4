package run

import (
	"io"
	"path/filepath"
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/format/atomicfile"
)

const (
	resolvedFile   = "resolved.yaml"
	resolvedHeader = "# The run file as it was trained, with its overrides applied. argali train repeats the run from it.\n"
)

// withStrings returns a copy of v in which edit has seen each string.
func withStrings(v codec.Value, edit func(*codec.Value)) codec.Value {
	if v.Kind == codec.String {
		edit(&v)
	}
	v.Items, v.Fields = slices.Clone(v.Items), slices.Clone(v.Fields)
	for i := range v.Items {
		v.Items[i] = withStrings(v.Items[i], edit)
	}
	for i := range v.Fields {
		v.Fields[i].Value = withStrings(v.Fields[i].Value, edit)
	}
	return v
}

// notingPaths returns a copy of a run file in which each string that is read as a path keeps its absolute form.
func notingPaths(root codec.Value) codec.Value {
	return withStrings(root, func(v *codec.Value) { v.Resolved = new("") })
}

// notePath returns the file that v stands for, and notes it for the resolved run file.
func notePath(v codec.Value) inputPath {
	path := resolved(v.Text, v.Pos)
	if v.Resolved != nil {
		*v.Resolved = absolute(string(path))
	}
	return path
}

// absolute leaves a path as it is if the working directory is not known.
func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}

// resolve returns a run file that means the same wherever it lies. All sections must have been read.
func (d *document) resolve(output string) codec.Value {
	root := withStrings(d.root, func(v *codec.Value) {
		if v.Resolved != nil && *v.Resolved != "" {
			v.Text = *v.Resolved
		}
	})
	root.Set("output", codec.Str(absolute(output)))
	return root
}

func writeResolved(path string, root codec.Value) error {
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := io.WriteString(w, resolvedHeader+string(root.YAML()))
		return err
	})
}
