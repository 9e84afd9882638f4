package onnx

import (
	pb "github.com/argali-ml/argali/internal/format/onnxproto"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/token"
)

// ONNX can split strings and join them, and all else here is made of those two. Its
// StringNormalizer is of no use: it depends on the locales that are installed, and lowers more than A to Z.

func (t *translator) lower(op token.Lower, x string) string {
	if op.Unicode {
		return t.refuse("lowers the case of all of Unicode, which ONNX leaves to the locale")
	}
	for letter := 'A'; letter <= 'Z'; letter++ {
		x = t.replace(x, string(letter), string(letter-'A'+'a'))
	}
	return x
}

func (t *translator) strip(op token.Strip, x string) string {
	for _, character := range op.Characters {
		x = t.replace(x, string(character), "")
	}
	return x
}

// split cuts each string of a vector, and returns a row of pieces for each and their number. Every
// row ends in at least one empty string that does not count. With no separator it cuts at runs of spaces.
func (t *translator) split(texts, separator string) (pieces, counts string) {
	t.version = textVersion
	pieces, counts = t.fresh("StringSplit"), t.fresh("StringSplit")
	node := &pb.Node{Op: "StringSplit", Inputs: list(texts), Outputs: list(pieces, counts)}
	if separator != "" {
		node.Attributes = []pb.Attribute{pb.String("delimiter", separator)}
	}
	t.add(node)
	return t.concat(1, pieces, t.blanks(pieces, 2, 1, t.ints(1))), t.op("Unsqueeze", counts, t.ints(1))
}

// columns numbers the columns of a matrix.
func (t *translator) columns(matrix string) string {
	return t.op("Range", t.int64(0), t.op("Squeeze", t.shape(matrix, 1, 2)), t.int64(1))
}

// replace splits each string at old, and joins the pieces with fresh between them.
func (t *translator) replace(x, old, fresh string) string {
	flat := t.op("Reshape", x, t.ints(-1))
	pieces, counts := t.split(flat, old)
	if fresh != "" {
		followed := t.op("Less", t.op("Add", t.columns(pieces), t.int64(1)), counts)
		pieces = t.op("StringConcat", pieces, t.op("Where", followed, t.text(fresh), t.text("")))
	}
	dims := []pb.Dim{{Name: t.fresh("texts")}}
	vector := func(name string) pb.ValueInfo { return pb.ValueInfo{Name: name, DType: prim.String, Dims: dims} }
	soFar, piece, joined := t.fresh("so_far"), t.fresh("piece"), t.fresh("joined")
	body := &pb.Graph{Name: t.fresh("join"), Inputs: []pb.ValueInfo{vector(soFar), vector(piece)}}
	// ONNX Runtime's StringConcat appends to what its output holds, and a loop reuses the memory of its
	// results. A Gather of every row is a copy that the runtime does not optimize away.
	rows := t.op("Range", t.int64(0), t.op("Size", flat), t.int64(1))
	t.within(body, func() {
		body.Outputs = []pb.ValueInfo{vector(t.op("Gather", t.op("StringConcat", soFar, piece), rows))}
	})
	t.add(&pb.Node{
		Op: "Scan", Body: body, Attributes: []pb.Attribute{pb.Int("num_scan_inputs", 1)},
		Inputs: list(t.op("Expand", t.text(""), t.op("Shape", flat)), t.transpose(pieces, []int{1, 0})), Outputs: list(joined),
	})
	return t.reshapeTo(joined, t.op("Shape", x))
}

// ragged is a matrix with a row for each document, of whose strings only those that are present count.
type ragged struct{ tokens, present string }

// documents translates the ops that tokenize.
func (t *translator) documents(s step) string {
	x, last := s.in[0].name, len(s.typ.Shape)-1
	var rows string
	switch op := s.op.(type) {
	case token.FirstTokens:
		rows = t.packed(t.tokenize(op.Tokenizer, x, last), t.ints(op.Length))
	case token.AllTokens:
		r := t.tokenize(op.Tokenizer, x, last)
		rows = t.packed(r, t.op("Max", t.with("ReduceMax", list(t.lengths(r), t.ints(0)), pb.Int("keepdims", 0)), t.ints(0)))
	case token.BagOfTokens:
		r := t.tokenize(op.Tokenizer, x, last)
		rows = t.count(op.Count, lookUp(t, op.Table, r.tokens, r.present), r.present)
	}
	return t.reshapeTo(rows, t.concat(0, t.shape(x, 0, last), t.shape(rows, 1, 2)))
}

func (t *translator) tokenize(tokenizer token.Tokenizer, x string, last int) ragged {
	documents := t.with("Flatten", list(x), pb.Int("axis", last))
	texts := t.op("Reshape", x, t.ints(-1))
	var pieces, counts string
	switch {
	case tokenizer.Split == token.Whole:
		pieces, counts = t.op("Unsqueeze", texts, t.ints(1)), t.ints(1)
	case tokenizer.Split == token.Whitespace:
		// ONNX Runtime knows no white space but the space.
		for space := '\t'; space <= '\r'; space++ {
			texts = t.replace(texts, string(space), " ")
		}
		pieces, counts = t.split(texts, "")
	case tokenizer.Split == token.AtSeparator && tokenizer.Separator != "":
		pieces, counts = t.split(texts, tokenizer.Separator)
		counts = t.op("Max", counts, t.int64(1)) // an empty string is one empty piece
	default:
		refused := t.refuse("splits text into characters, which ONNX cannot")
		return ragged{refused, refused}
	}
	present := t.op("Expand", t.op("Less", t.columns(pieces), counts), t.op("Shape", pieces))
	shape := t.concat(0, t.shape(documents, 0, 1), t.op("Mul", t.shape(documents, 1, 2), t.shape(pieces, 1, 2)))
	words := ragged{t.reshapeTo(pieces, shape), t.reshapeTo(present, shape)}
	if tokenizer.Ngrams == nil {
		return words
	}
	return t.ngrams(words, tokenizer.Ngrams)
}

// lengths returns a column with the number of each row's tokens.
func (t *translator) lengths(r ragged) string {
	return t.op("ReduceSum", t.cast(r.present, prim.Int64), t.ints(1))
}

// packed moves each row's tokens to its start, and cuts or pads it to the given width.
func (t *translator) packed(r ragged, width string) string {
	// All that is not kept lands in one further column.
	places := t.op("Sub", t.op("CumSum", t.cast(r.present, prim.Int64), t.int64(1)), t.int64(1))
	places = t.op("Where", r.present, t.op("Min", places, width), width)
	room := t.blanks(r.tokens, 2, 1, t.op("Add", width, t.int64(1)))
	return t.op("Slice", t.with("ScatterElements", list(room, places, r.tokens), pb.Int("axis", 1)), t.ints(0), width, t.ints(1))
}

func (t *translator) ngrams(words ragged, widths []int) ragged {
	columns, lengths := t.shape(words.tokens, 1, 2), t.lengths(words)
	var grams, present []string
	for _, width := range widths {
		padded, gram := t.packed(words, t.op("Add", columns, t.ints(width))), ""
		for i := range width {
			next := t.op("Slice", padded, t.ints(i), t.op("Add", columns, t.ints(i)), t.ints(1))
			if i > 0 {
				t.version = textVersion
				next = t.op("StringConcat", t.op("StringConcat", gram, t.text(" ")), next)
			}
			gram = next
		}
		grams = append(grams, gram)
		present = append(present, t.op("LessOrEqual", t.op("Add", t.columns(gram), t.int64(int64(width))), lengths))
	}
	return ragged{t.concat(1, grams...), t.concat(1, present...)}
}
