package debugger

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/format/npy"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
)

const (
	limitVariable = "TFDBG_DISK_BYTES_LIMIT"
	defaultLimit  = 100_000_000_000
)

// DiskLimit returns the most bytes that the dumps in a folder may have.
func DiskLimit() (int64, error) {
	text := os.Getenv(limitVariable)
	if text == "" {
		return defaultLimit, nil
	}
	limit, err := strconv.ParseInt(text, 10, 64)
	if err != nil || limit < 0 {
		return 0, fmt.Errorf("%s must be a whole number of bytes, such as 1000000000, not %q", limitVariable, text)
	}
	return limit, nil
}

// Dumper writes the values of watched layers as .npy files, in a folder for each step.
type Dumper struct {
	folder      string
	layers      []string
	limit, used int64
	full        bool

	step   string
	wanted bool
}

// NewDumper returns a dumper for the layers at some paths, and all inside them. The dumps that the
// folder already holds count toward the limit.
func NewDumper(folder string, layers []string) (*Dumper, error) {
	limit, err := DiskLimit()
	if err != nil {
		return nil, err
	}
	d := &Dumper{folder: folder, layers: layers, limit: limit}
	err = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".npy" {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			d.used += info.Size()
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot measure the dumps in %s: %w", folder, err)
	}
	return d, nil
}

// Next names the folder of the coming step. One that is not wanted is dumped only if it fails.
func (d *Dumper) Next(step string, wanted bool) { d.step, d.wanted = step, wanted }

func (d *Dumper) active() bool { return d != nil && !d.full }

func (d *Dumper) due() bool { return d.active() && d.wanted }

// watches reports whether a scope, or the path of a variable, lies within a watched layer.
func (d *Dumper) watches(scope string) bool {
	return slices.ContainsFunc(d.layers, func(layer string) bool { return strings.HasPrefix(scope+"/", layer+"/") })
}

// choose returns the watched layers' variables and results, and the gradients of both, with a file name
// for each. A result is any value of the forward pass that leaves its layer on the way to the stored ones.
func (d *Dumper) choose(g *graph.Graph, stored G.Nodes, states []plan.State) (nodes G.Nodes, names []string) {
	taken := map[string]bool{}
	add := func(n *G.Node, stem string) string {
		name := stem
		for i := 1; taken[strings.ToLower(name)]; i++ {
			name = fmt.Sprint(stem, "_", i)
		}
		taken[strings.ToLower(name)] = true
		nodes, names = append(nodes, n), append(names, name+".npy")
		return name
	}
	addWithGradients := func(n *G.Node, name string) {
		name = add(n, fileName(name))
		for _, gradient := range g.GradientsOf(n) {
			add(gradient, name+".gradient")
		}
	}
	for _, state := range states {
		if in := g.Inputs[state.Input]; d.watches(in.Name()) {
			addWithGradients(in, in.Name())
		}
	}
	needed, leaves := lastReaders(g.WithOutputs(stored)), make([]bool, len(g.Nodes()))
	for id, n := range g.Nodes() {
		if reader := graph.OpOf(n); reader != nil && reader.GradientOf == nil && needed[id] > 0 {
			for _, operand := range reader.Operands {
				if op := graph.OpOf(operand); op != nil && op.GradientOf == nil && op.Scope != reader.Scope {
					leaves[operand.ID()] = true
				}
			}
		}
	}
	for id, n := range g.Nodes() {
		if op := graph.OpOf(n); leaves[id] && op.Parts == nil && d.watches(op.Scope) {
			addWithGradients(n, path.Join(op.Scope, op.Prim.Name()))
		}
	}
	return nodes, names
}

// maxName leaves room, within the 255 bytes that file systems allow, for a number and the ending.
const maxName = 200

// fileName turns a path of users' names into one name that any system takes.
func fileName(name string) string {
	name = strings.Map(func(r rune) rune {
		switch {
		case r == '/':
			return '.'
		case r == '-' || unicode.IsLetter(r) || unicode.IsDigit(r):
			return r
		}
		return '_'
	}, name)
	return strings.ToValidUTF8(name[max(0, len(name)-maxName):], "")
}

// byteCounter is a writer that only measures.
type byteCounter int64

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

func (d *Dumper) write(name string, a *prim.Array) error {
	if d.full {
		return nil
	}
	file := filepath.Join(d.folder, d.step, name)
	var size byteCounter
	if err := npy.Write(&size, a); err != nil {
		return fmt.Errorf("cannot dump %s: %w", file, err)
	}
	used := d.used + int64(size)
	if old, err := os.Stat(file); err == nil {
		used -= old.Size()
	}
	if d.full = used > d.limit; d.full {
		slog.Warn("the debugger's dumps have reached their limit and stop here; its checks go on", "folder", d.folder, limitVariable, d.limit)
		return nil
	}
	if err := store(file, a); err != nil {
		return fmt.Errorf("cannot dump %s: %w", name, err)
	}
	d.used = used
	return nil
}

// store does not wait for the disk, as it would for a model: a step may have hundreds of dumps.
func store(name string, a *prim.Array) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	if err = errors.Join(npy.Write(file, a), file.Close()); err != nil {
		_ = os.Remove(name)
	}
	return err
}
