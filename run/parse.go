package run

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/wiring"
)

// maxFileSize is far above any run file, and refuses a data file given by mistake before it is read.
const maxFileSize = 16 << 20

// parse reads the file, unless its text is given.
func parse(path string, text []byte) (root codec.Value, err error) {
	if text == nil {
		if text, err = readText(path); err != nil {
			return root, fmt.Errorf("%s: %w", path, withoutPath(err))
		}
	}
	root, err = codec.ParseYAML(path, text)
	switch {
	case err != nil:
		return root, explainSyntax(path, text, err)
	case root.Kind == codec.Null:
		return root, fmt.Errorf("%s: the file is empty; a run file has the sections model, compile, data and fit", path)
	case root.Kind != codec.Map:
		return root, fmt.Errorf("%s: this is not a run file, which has the sections model, compile, data and fit", path)
	}
	return root, nil
}

// slips are what editors, browsers and chats leave in YAML, and its parser reports without naming.
var slips = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile("(?m)^```"), "this is a Markdown fence; remove it, and the one at the end"},
	{regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#"{}\[\]]`), "this line is indented with a tab; YAML needs spaces"},
	{regexp.MustCompile(`(?m)^(?: *|[^#\n]*[:-])\x{a0}`), "this line has a no-break space; YAML needs plain spaces"},
}

// explainSyntax returns a clearer error than the parser's, where it knows one.
func explainSyntax(path string, text []byte, err error) error {
	if isUTF16 := bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")); isUTF16 {
		return err
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return fmt.Errorf("%s: this is not a run file, which is text in UTF-8", path)
	}
	for _, slip := range slips {
		if at := slip.pattern.FindIndex(text); at != nil {
			return codec.Errorf(codec.Pos{File: path, Line: 1 + bytes.Count(text[:at[0]], []byte("\n"))}, "invalid YAML: %s", slip.cause)
		}
	}
	return err
}

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("this is not a run file: it is larger than %d MiB", maxFileSize>>20)
	}
	return text, err
}

// withoutPath returns the cause of a failed operation on a file, for a message that names the file itself.
func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// inputPath names a file that a run reads. It is relative to the run file, or, if it came from an
// override, to the working directory.
type inputPath string

func init() {
	codec.RegisterType(func(d *codec.Decoder, v codec.Value) (inputPath, error) {
		var path string
		if err := d.Decode(v, &path); err != nil || path == "" {
			return "", err
		}
		return notePath(v), nil
	}, nil)
}

// resolved returns the file that a path at some place stands for.
func resolved(path string, pos codec.Pos) inputPath {
	path = wiring.ExpandHome(path)
	if inFile := pos.Line > 0; inFile && !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(pos.File), path)
	}
	return inputPath(path)
}
