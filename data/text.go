package data

import (
	"bytes"
	"container/heap"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/format/text"
	"github.com/argali-ml/argali/internal/prim"
)

// TextOptions are the options of [TextLines], [TextClasses] and [TextFolder].
type TextOptions struct {
	// FS is where paths are looked up. Nil means the operating system's files.
	FS fs.FS
	// Encoding is that of files with no byte-order mark, such as "shift_jis". Empty means UTF-8, or
	// Windows-1252 for Western text that is not UTF-8.
	Encoding string

	_ [0]func()
}

// composed joins accents to their letters, so that text which looks the same is the same.
func composed(s string) string { return norm.NFC.String(s) }

// TextLines returns the lines of a file, or of all that match a pattern as in [ListFiles], without
// their ends. Blank lines are elements too. A file may be gzipped, and a line may have up to 64 MiB.
func TextLines(pattern string, options TextOptions) Dataset[string] {
	paths, err := matchFiles(options.FS, pattern)
	if err == nil {
		err = readLines(options.FS, paths[0], options.Encoding, func(*text.Lines) error { return nil })
	}
	if err != nil {
		return failed[string](err)
	}
	return streaming(traits{length: unknownLength, ofFiles: true}, func(ctx context.Context, pass Pass, yield func(int, string) bool) error {
		id := -1
		return options.eachLine(ctx, dealt(pass.hand, paths), func(line []byte) bool {
			id++
			return id < pass.Skip || yield(id, composed(string(line)))
		})
	})
}

func (o TextOptions) eachLine(ctx context.Context, paths []string, visit func(line []byte) bool) error {
	more := true
	for _, path := range paths {
		err := readLines(o.FS, path, o.Encoding, func(lines *text.Lines) error {
			for more && ctx.Err() == nil {
				line, err := lines.Next()
				if err != nil {
					return err
				}
				more = visit(line)
			}
			return nil
		})
		if err != nil || !more {
			return err
		}
	}
	return ctx.Err()
}

// labelled returns a text and the name of its class as an example.
func labelled(content, class string) Example {
	return Example{Columns: pair((*engine.Array)(prim.Scalar(composed(content))), (*engine.Array)(prim.Scalar(class)))}
}

var labelledTextSchema = []ColumnType{{Name: inputName, DType: prim.String}, {Name: targetName, Target: true, DType: prim.String}}

// TextFolder returns the texts in a folder that has a folder for each class, and in that a .txt or
// .txt.gz file for each text. The column "x" is the text, with LF between its lines, and "y" is the
// name of its class. Other files are passed over. A text may have up to 64 MiB.
//
// The texts come class by class. Each is read when it is wanted, so Shuffle(math.MaxInt) is cheap.
func TextFolder(path string, options TextOptions) Dataset[Example] {
	files, err := listClassFolders(options.FS, path, ".txt files", func(name string) bool {
		return strings.HasSuffix(strings.TrimSuffix(strings.ToLower(name), ".gz"), ".txt")
	})
	if err != nil {
		return failed[Example](err)
	}
	d := indexedSource(len(files), nil, func(Pass) func(int) (Example, error) {
		return func(id int) (Example, error) {
			var content []byte
			err := options.eachLine(context.Background(), []string{files[id].path}, func(line []byte) bool {
				content = append(append(content, line...), '\n')
				return len(content) <= text.MaxLine
			})
			if len(content) > text.MaxLine {
				err = fmt.Errorf("%s: it is longer than the limit of %d MiB for a text", files[id].path, text.MaxLine>>20)
			}
			return labelled(strings.TrimSuffix(string(content), "\n"), files[id].class), err
		}
	})
	d = fileEach(d)
	d.schema = labelledTextSchema
	return d
}

// TextClasses returns the texts of files that each hold one class, with a text on each line that is
// not blank. It takes a path, or a pattern as in [ListFiles], for the name of each class. The column
// "x" is the text, without spaces around it, and "y" is the name of its class.
//
// The files are read once here to count the texts. The classes then take turns in proportion to
// their sizes, so that a small Shuffle mixes them well.
func TextClasses(files map[string]string, options TextOptions) Dataset[Example] {
	if len(files) == 0 {
		return failed[Example](errors.New("data: TextClasses needs the file of at least one class"))
	}
	var classes []textClass
	total := 0
	for _, name := range slices.Sorted(maps.Keys(files)) {
		class, err := countClass(name, files[name], options)
		if err != nil {
			return failed[Example](err)
		}
		classes, total = append(classes, class), total+class.count
	}
	return streaming(traits{length: total},
		replayed(func(ctx context.Context, _ Pass, yield func(int, Example) bool) error {
			return mixClasses(ctx, classes, yield)
		})).withSchema(labelledTextSchema)
}

type textClass struct {
	name, pattern string
	texts         Dataset[string]
	count         int
}

func countClass(name, pattern string, options TextOptions) (textClass, error) {
	class := textClass{name: name, pattern: pattern}
	if name == "" {
		return class, fmt.Errorf("%s: the name of its class is empty", pattern)
	}
	paths, err := matchFiles(options.FS, pattern)
	if err != nil {
		return class, err
	}
	class.texts.read = func(ctx context.Context, _ Pass, yield func(int, string) bool) error {
		return options.eachLine(ctx, paths, func(line []byte) bool {
			line = bytes.TrimSpace(line)
			return len(line) == 0 || yield(0, string(line))
		})
	}
	err = class.texts.read(context.Background(), Pass{}, func(int, string) bool {
		class.count++
		return true
	})
	if err == nil && class.count == 0 {
		err = fmt.Errorf("%s: there is no text for the class %q", pattern, name)
	}
	return class, err
}

func mixClasses(ctx context.Context, classes []textClass, yield func(int, Example) bool) error {
	queue := make(classQueue, len(classes))
	for i, class := range classes {
		next, stop := iter.Pull2(class.texts.All(ctx))
		defer stop()
		queue[i] = &classTurn{textClass: class, next: next}
	}
	heap.Init(&queue)
	for id := 0; len(queue) > 0; id++ {
		due := queue[0]
		content, err, ok := due.next()
		switch {
		case err != nil:
			return err
		case !ok:
			return changedError(due.pattern, due.count)
		case !yield(id, labelled(content, due.name)):
			return nil
		}
		if due.taken++; due.taken < due.count {
			heap.Fix(&queue, 0)
			continue
		}
		if _, err, ok := due.next(); ok {
			return errors.Join(err, changedError(due.pattern, due.count))
		}
		heap.Pop(&queue)
	}
	return nil
}

func changedError(pattern string, rows int) error {
	return fmt.Errorf("%s: it has changed since the dataset was made, when it had %d rows", pattern, rows)
}

type classTurn struct {
	textClass
	next  func() (string, error, bool)
	taken int
}

// progress is how far into its class the middle of the next text lies.
func (t *classTurn) progress() float64 { return (float64(t.taken) + 0.5) / float64(t.count) }

// A classQueue is a heap with the class that is furthest behind on top.
type classQueue []*classTurn

func (q classQueue) Len() int      { return len(q) }
func (q classQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *classQueue) Push(x any)   { *q = append(*q, x.(*classTurn)) }

func (q classQueue) Less(i, j int) bool {
	a, b := q[i].progress(), q[j].progress()
	return a < b || a == b && q[i].name < q[j].name
}

func (q *classQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
