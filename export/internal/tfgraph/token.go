package tfgraph

import (
	"math"
	"slices"
	"strconv"

	"github.com/argali-ml/argali/internal/format/tfproto"
	"github.com/argali-ml/argali/internal/inference"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/token"
)

const notAdapted = "has not been adapted; call its Adapt first"

// token lowers the ops that turn tokens into numbers and back, and hands any other on.
func (l lowering) token(n *inference.Node, in []value) value {
	switch op := n.Op.(type) {
	case token.Hash:
		return l.hash(op, in[0])
	case token.Cross:
		return l.cross(op, in)
	case token.Lookup[string]:
		return lookUp(l, n, op.Table, in[0])
	case token.Lookup[int64]:
		return lookUp(l, n, op.Table, in[0])
	case token.Classes:
		return lookUp(l, n, op.Table, in[0])
	case token.ReverseLookup[string]:
		return lookBack(l, n, op, in[0])
	case token.ReverseLookup[int64]:
		return lookBack(l, n, op, in[0])
	case token.Count:
		rows := l.dim(in[0], 0)
		return l.Op("Reshape", l.counts(op, in[0], l.expand(l.upTo(rows), 1), rows), l.vector(rows, l.int(op.Depth)))
	case token.Bucketize:
		if op.Boundaries == nil {
			return l.refuse(n, notAdapted)
		}
		return l.With("Bucketize", attrs{"boundaries": tfproto.FloatsAttr(op.Boundaries...)}, in[0])
	}
	return l.strings(n, in)
}

// bucket hashes strings, and int64 as their digits.
func (l lowering) bucket(h token.Hasher, x value, buckets int) value {
	if x.Type != tfproto.String {
		x = l.Op("AsString", x)
	}
	if h.Salted {
		return l.With("StringToHashBucketStrong", attrs{"num_buckets": buckets, "key": tfproto.IntsAttr(h.Salt[:]...)}, x)
	}
	return l.With("StringToHashBucketFast", attrs{"num_buckets": buckets}, x)
}

func (l lowering) hash(op token.Hash, x value) value {
	whole := x
	if x.Type == tfproto.Float32 {
		fits := l.Op("Less", l.Op("Abs", x), l.float(1<<63))
		whole = l.cast(l.require(x, fits, l.text("cannot hash NaN, or a number beyond int64")), tfproto.Int64)
	}
	if op.Mask == nil || op.Bins == 1 {
		return l.bucket(op.Hasher, whole, op.Bins)
	}
	bins := l.Op("AddV2", l.bucket(op.Hasher, whole, op.Bins-1), l.int(1))
	if x.Type == tfproto.String {
		return l.choose(l.Op("Equal", x, l.text(*op.Mask)), l.int(0), bins)
	}
	mask, err := strconv.ParseInt(*op.Mask, 10, 64)
	if err != nil || token.Text(mask) != *op.Mask {
		return bins // no number is spelt so
	}
	masked := l.Op("Equal", whole, l.Const(prim.Scalar(mask)))
	if x.Type == tfproto.Float32 {
		masked = l.Op("LogicalAnd", masked, l.Op("Equal", l.Op("Floor", x), x))
	}
	return l.choose(masked, l.int(0), bins)
}

func (l lowering) cross(op token.Cross, in []value) value {
	const hashKey = 0xDECAFCAFFE
	columns := make([]value, len(in))
	for i, x := range in {
		columns[i] = l.expand(l.flat(x), 1)
	}
	crossed := l.Results("SparseCross", attrs{
		"hashed_output": true, "num_buckets": op.Bins, "hash_key": tfproto.Int64Attr(hashKey), "out_type": tfproto.Int64, "internal_type": tfproto.Int64,
	}, columns...)
	return l.Op("Reshape", crossed[1], l.shape(in[0]))
}

// tableKey lets a layer that is called twice have one table.
type tableKey struct {
	table   any
	reverse bool
}

// find looks keys up in a table of tokens or, with reverse, of ids.
func find[T token.Token](l lowering, t *token.Table[T], reverse bool, keys, otherwise value) value {
	if len(t.Tokens) == 0 && t.Mask == nil {
		return l.Op("Fill", l.shape(keys), otherwise) // TensorFlow has no empty tables
	}
	key := tableKey{t, reverse}
	if _, made := l.tables[key]; !made {
		tokens, ids := slices.Clone(t.Tokens), make([]int64, len(t.Tokens))
		for i := range ids {
			ids[i] = int64(t.FirstBucket + t.Buckets + i)
		}
		if t.Mask != nil {
			tokens, ids = append(tokens, *t.Mask), append(ids, t.MaskID)
		}
		if reverse {
			l.tables[key] = l.model.Table(distinct(ids, tokens))
		} else {
			l.tables[key] = l.model.Table(distinct(tokens, ids))
		}
	}
	return l.Op("LookupTableFindV2", l.tables[key], keys, otherwise)
}

// distinct keeps the last value of each key: TensorFlow refuses a table that has two.
func distinct[K, V token.Token](keys []K, values []V) (keptKeys, keptValues *prim.Array) {
	places, kept := make(map[K]int, len(keys)), 0
	for i, key := range keys {
		at, seen := places[key]
		if !seen {
			at, places[key], kept = kept, kept, kept+1
		}
		keys[at], values[at] = key, values[i]
	}
	return prim.Wrap(keys[:kept], prim.Shape{kept}), prim.Wrap(values[:kept], prim.Shape{kept})
}

func lookUp[T token.Token](l lowering, n *inference.Node, t *token.Table[T], tokens value) value {
	if t == nil {
		l.refuse(n, notAdapted)
		return l.int(0)
	}
	if t.Buckets == 1 {
		return find(l, t, false, tokens, l.int(t.FirstBucket))
	}
	absent := l.Const(prim.Scalar[int64](math.MinInt64))
	ids := find(l, t, false, tokens, absent)
	known := l.Op("NotEqual", ids, absent)
	var bucket value
	switch {
	case t.Buckets == 0:
		return l.require(ids, known, l.text(n.Layer+": a token is not in the vocabulary, and num_oov_indices is 0"))
	case t.Hash == nil:
		bucket = l.Op("FloorMod", tokens, l.int(t.Buckets))
	default:
		bucket = l.bucket(*t.Hash, tokens, t.Buckets)
	}
	return l.choose(known, ids, l.Op("AddV2", bucket, l.int(t.FirstBucket)))
}

func lookBack[T token.Token](l lowering, n *inference.Node, op token.ReverseLookup[T], ids value) value {
	if op.Table == nil {
		return l.refuse(n, notAdapted)
	}
	return find(l, op.Table, true, ids, l.Const(prim.Scalar(op.Unknown)))
}

// counts returns, in one vector, how often each of so many rows has each id. row says whose each id is.
func (l lowering) counts(op token.Count, ids, row, rows value) value {
	depth := l.int(op.Depth)
	// A negative segment is left out.
	segments := l.choose(l.within(ids, depth), l.Op("AddV2", l.Op("Mul", row, depth), ids), l.int(-1))
	counts := l.Op("UnsortedSegmentSum", l.Op("Fill", l.shape(ids), l.float(1)), segments, l.Op("Mul", rows, depth))
	if op.Binary {
		return l.Op("Minimum", counts, l.float(1))
	}
	return counts
}
