package token

import (
	"errors"
	"fmt"
	"sort"
	"strconv"

	"github.com/argali-ml/argali/internal/prim"
)

// Token is what a table holds.
type Token interface{ string | int64 }

// Text returns a string as it is, and a number in decimal.
func Text[T Token](token T) string {
	if n, ok := any(token).(int64); ok {
		return strconv.FormatInt(n, 10)
	}
	return any(token).(string)
}

// Quote spells a token for a message.
func Quote[T Token](token T) string {
	if s, ok := any(token).(string); ok {
		return fmt.Sprintf("%.100q", s)
	}
	return Text(token)
}

// Dropped is an id that stands for no token. It counts for nothing, and its one-hot row is all zeros.
const Dropped = -1

// Table gives tokens their ids. It never changes once [NewTable] has made it.
type Table[T Token] struct {
	// Tokens have the ids from FirstBucket + Buckets on.
	Tokens []T
	// Any other token gets one of Buckets ids from FirstBucket on: by Hash or, for a number and a nil Hash,
	// by its remainder. With no buckets it is an *UnknownError.
	FirstBucket, Buckets int
	Hash                 *Hasher
	// Mask, if set, has the id MaskID.
	Mask   *T
	MaskID int64

	ids map[T]int64
}

// NewTable indexes a table.
func NewTable[T Token](t Table[T]) *Table[T] {
	t.ids = make(map[T]int64, len(t.Tokens)+1)
	for i, token := range t.Tokens {
		t.ids[token] = int64(t.FirstBucket + t.Buckets + i)
	}
	if t.Mask != nil {
		t.ids[*t.Mask] = t.MaskID
	}
	return &t
}

// UnknownError reports a token that a table without buckets lacks.
type UnknownError struct{ Token string }

func (e *UnknownError) Error() string {
	return e.Token + " is not in the vocabulary, and num_oov_indices is 0"
}

// errNoTable comes from the ops of a layer that was run, outside a model, before it had learned anything.
var errNoTable = errors.New("has not been adapted; call its Adapt first")

func (t *Table[T]) lookUp(ids []int64, tokens []T) error {
	if t == nil {
		return errNoTable
	}
	for i, token := range tokens {
		id, known := t.ids[token]
		switch {
		case known:
			ids[i] = id
		case t.Buckets == 0:
			return &UnknownError{Quote(token)}
		default:
			ids[i] = int64(t.FirstBucket) + t.bucket(token)
		}
	}
	return nil
}

func (t *Table[T]) bucket(token T) int64 {
	buckets := int64(t.Buckets)
	switch {
	case buckets == 1:
		return 0
	case t.Hash == nil:
		return (any(token).(int64)%buckets + buckets) % buckets
	}
	return t.Hash.bucket(Text(token), t.Buckets)
}

func converted(in prim.Type, from, to prim.DType) (prim.Type, error) {
	if in.DType != from {
		return prim.Type{}, fmt.Errorf("needs %v, not %v", from, in)
	}
	return prim.Type{DType: to, Shape: in.Shape}, nil
}

// Lookup gives the int64 id of each token. It fails if Table is nil.
type Lookup[T Token] struct{ Table *Table[T] }

func (Lookup[T]) Name() string { return "Lookup" }

func (Lookup[T]) Infer(in []prim.Type) (prim.Type, error) {
	return converted(in[0], prim.DTypeOf[T](), prim.Int64)
}

func (op Lookup[T]) Run(in []*prim.Array, out *prim.Array) error {
	return op.Table.lookUp(prim.Values[int64](out), prim.Values[T](in[0]))
}

// Classes is [Lookup] for the names of classes, in a table without buckets.
type Classes struct {
	Lookup[string]
	// Column is where the names come from.
	Column string
}

// UnknownClassError reports a target that names no class.
type UnknownClassError struct {
	Column, Name string
	Classes      []string
}

func (e *UnknownClassError) Error() string {
	const mostListed = 20
	if len(e.Classes) > mostListed {
		return fmt.Sprintf("column %q holds %s, which is none of the model's %d classes", e.Column, e.Name, len(e.Classes))
	}
	return fmt.Sprintf("column %q holds %s, which is none of the model's classes, %q", e.Column, e.Name, e.Classes)
}

func (op Classes) Run(in []*prim.Array, out *prim.Array) error {
	err := op.Lookup.Run(in, out)
	if unknown, ok := errors.AsType[*UnknownError](err); ok {
		return &UnknownClassError{Column: op.Column, Name: unknown.Token, Classes: op.Table.Tokens}
	}
	return err
}

// ReverseLookup gives the token of each int64 id, or Unknown. It fails if Table is nil.
type ReverseLookup[T Token] struct {
	Table   *Table[T]
	Unknown T
}

func (ReverseLookup[T]) Name() string { return "ReverseLookup" }

func (ReverseLookup[T]) Infer(in []prim.Type) (prim.Type, error) {
	return converted(in[0], prim.Int64, prim.DTypeOf[T]())
}

func (op ReverseLookup[T]) Run(in []*prim.Array, out *prim.Array) error {
	t, tokens := op.Table, prim.Values[T](out)
	if t == nil {
		return errNoTable
	}
	for i, id := range prim.Values[int64](in[0]) {
		switch at := id - int64(t.FirstBucket+t.Buckets); {
		case t.Mask != nil && id == t.MaskID:
			tokens[i] = *t.Mask
		case at >= 0 && at < int64(len(t.Tokens)):
			tokens[i] = t.Tokens[at]
		default:
			tokens[i] = op.Unknown
		}
	}
	return nil
}

// Count gives, for each row of a matrix of int64 ids, how often each id below Depth occurs or, with Binary,
// whether it does. The result is float32.
type Count struct {
	Depth  int
	Binary bool
}

func (Count) Name() string { return "Count" }

func (op Count) Infer(in []prim.Type) (prim.Type, error) {
	if in[0].DType != prim.Int64 || len(in[0].Shape) != 2 {
		return prim.Type{}, fmt.Errorf("needs a matrix of int64, not %v", in[0])
	}
	return prim.Type{DType: prim.Float32, Shape: in[0].Shape.With(1, op.Depth)}, nil
}

func (op Count) Run(in []*prim.Array, out *prim.Array) error {
	clear(out.Floats())
	ids, width := prim.Values[int64](in[0]), in[0].Shape()[1]
	for row := range in[0].Shape()[0] {
		op.add(out.Floats(), row, ids[row*width:][:width])
	}
	return nil
}

func (op Count) add(all []float32, row int, ids []int64) {
	counts := all[row*op.Depth:][:op.Depth]
	for _, id := range ids {
		if id >= 0 && id < int64(op.Depth) && (!op.Binary || counts[id] == 0) {
			counts[id]++
		}
	}
}

// Bucketize gives, as int32, the number of Boundaries that are at most each float32. NaN is beyond all of them.
// It fails if Boundaries is nil.
type Bucketize struct{ Boundaries []float32 }

func (Bucketize) Name() string { return "Bucketize" }

func (Bucketize) Infer(in []prim.Type) (prim.Type, error) {
	return converted(in[0], prim.Float32, prim.Int32)
}

func (op Bucketize) Run(in []*prim.Array, out *prim.Array) error {
	if op.Boundaries == nil {
		return errNoTable
	}
	bins := prim.Values[int32](out)
	for i, x := range in[0].Floats() {
		bins[i] = int32(sort.Search(len(op.Boundaries), func(at int) bool { return op.Boundaries[at] > x }))
	}
	return nil
}
