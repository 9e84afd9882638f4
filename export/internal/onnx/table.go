package onnx

import (
	"math"
	"slices"

	pb "github.com/argali-ml/argali/internal/format/onnxproto"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/token"
)

const notAdapted = "has not been adapted; call its Adapt first"

// token translates the ops of package token, and refuses whatever is left.
func (t *translator) token(s step) string {
	switch op := s.op.(type) {
	case token.Lookup[string]:
		return lookUp(t, op.Table, s.in[0].name, "")
	case token.Lookup[int64]:
		return lookUp(t, op.Table, s.in[0].name, "")
	case token.ReverseLookup[string]:
		return reverseLookUp(t, op, s.in[0].name)
	case token.ReverseLookup[int64]:
		return reverseLookUp(t, op, s.in[0].name)
	case token.Count:
		return t.count(op, s.in[0].name, "")
	case token.Bucketize:
		return t.bucketize(op, s.in[0])
	case token.Hash, token.Cross:
		return t.refuse("hashes its input, and ONNX has no hash function")
	case token.RegexReplace:
		return t.refuse("replaces the matches of a regular expression, which ONNX cannot")
	case token.Lower:
		return t.lower(op, s.in[0].name)
	case token.Strip:
		return t.strip(op, s.in[0].name)
	case token.FirstTokens, token.AllTokens, token.BagOfTokens:
		return t.documents(s)
	}
	return t.refuse("uses %s, which has no counterpart in ONNX", s.op.Name())
}

// entries returns the tokens of a table with their ids. The mask's stand in the place of any that they collide with.
func entries[T token.Token](table *token.Table[T], collides func(T, int64) bool) (tokens []T, ids []int64) {
	for i, word := range table.Tokens {
		if id := int64(table.FirstBucket + table.Buckets + i); table.Mask == nil || !collides(word, id) {
			tokens, ids = append(tokens, word), append(ids, id)
		}
	}
	if table.Mask != nil {
		tokens, ids = append(tokens, *table.Mask), append(ids, table.MaskID)
	}
	return tokens, ids
}

// encode maps each element of x from keys to values, and any other to fallback.
func encode[K, V token.Token](t *translator, x string, keys []K, values []V, fallback V) string {
	if len(keys) == 0 {
		return t.op("Expand", t.known(prim.Scalar(fallback)).name, t.op("Shape", x))
	}
	t.usesML = true
	otherwise := pb.String("default_string", token.Text(fallback))
	if number, ok := any(fallback).(int64); ok {
		otherwise = pb.Int("default_int64", number)
	}
	name := t.fresh("LabelEncoder")
	t.add(&pb.Node{
		Op: "LabelEncoder", Domain: pb.MLDomain, Inputs: list(x), Outputs: list(name),
		Attributes: []pb.Attribute{column("keys", keys), column("values", values), otherwise},
	})
	return name
}

func column[T token.Token](name string, tokens []T) pb.Attribute {
	if numbers, ok := any(tokens).([]int64); ok {
		return pb.Ints(name+"_int64s", numbers)
	}
	return pb.Strings(name+"_strings", any(tokens).([]string))
}

// lookUp gives the ids of x. If present is given, only the elements that it marks must be in the table.
func lookUp[T token.Token](t *translator, table *token.Table[T], x, present string) string {
	switch {
	case table == nil:
		return t.refuse(notAdapted)
	case table.Buckets > 1 && table.Hash != nil:
		return t.refuse("hashes unknown tokens into %d buckets, and ONNX has no hash function; it can do with num_oov_indices 0 or 1", table.Buckets)
	}
	tokens, known := entries(table, func(word T, _ int64) bool { return word == *table.Mask })
	if table.Buckets == 1 {
		return encode(t, x, tokens, known, int64(table.FirstBucket))
	}
	const absent = math.MinInt32
	ids := encode(t, x, tokens, known, int64(absent))
	unknown := t.op("Equal", ids, t.int64(absent))
	if table.Buckets > 1 {
		return t.op("Where", unknown, t.op("Add", t.op("Mod", x, t.int64(int64(table.Buckets))), t.int64(int64(table.FirstBucket))), ids)
	}
	if present != "" {
		unknown = t.op("And", unknown, present)
	}
	return t.unless(unknown, ids, prim.Int64, "token is not in the vocabulary")
}

func reverseLookUp[T token.Token](t *translator, op token.ReverseLookup[T], x string) string {
	if op.Table == nil {
		return t.refuse(notAdapted)
	}
	tokens, ids := entries(op.Table, func(_ T, id int64) bool { return id == op.Table.MaskID })
	return encode(t, x, ids, tokens, op.Unknown)
}

// count counts a matrix of ids, or those that present marks if it is given.
func (t *translator) count(op token.Count, ids, present string) string {
	counted := t.op("And", t.op("GreaterOrEqual", ids, t.int64(0)), t.op("Less", ids, t.int64(int64(op.Depth))))
	if present != "" {
		counted = t.op("And", counted, present)
	}
	shape := t.concat(0, t.shape(ids, 0, 1), t.ints(op.Depth))
	counts := t.addAt(1, shape, t.op("Where", counted, ids, t.int64(0)), t.cast(counted, prim.Float32))
	if op.Binary {
		return t.op("Min", counts, t.float(1))
	}
	return counts
}

func (t *translator) bucketize(op token.Bucketize, x *value) string {
	if op.Boundaries == nil {
		return t.refuse(notAdapted)
	}
	last := t.ints(len(x.typ.Shape))
	boundaries := t.known(prim.Wrap(slices.Clone(op.Boundaries), prim.Shape{len(op.Boundaries)})).name
	passed := t.not(t.op("Less", t.op("Unsqueeze", x.name, last), boundaries))
	return t.with("ReduceSum", list(t.cast(passed, prim.Int32), last), pb.Int("keepdims", 0))
}
