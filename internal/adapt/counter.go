package adapt

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/argali-ml/argali/internal/token"
)

// Counter counts tokens, and the documents that have each. Its memory grows with the distinct tokens.
type Counter[T token.Token] struct {
	tallies   map[T]*tally
	documents int64
}

type tally struct{ count, documents, lastDocument int64 }

// Add takes in one document.
func (c *Counter[T]) Add(document []T) {
	if c.tallies == nil {
		c.tallies = map[T]*tally{}
	}
	c.documents++
	for _, word := range document {
		t := c.tallies[word]
		if t == nil {
			// A string may be part of a long text or of a reader's buffer.
			if s, ok := any(word).(string); ok {
				word = any(strings.Clone(s)).(T)
			}
			t = &tally{}
			c.tallies[word] = t
		}
		if t.count++; t.lastDocument != c.documents {
			t.documents, t.lastDocument = t.documents+1, c.documents
		}
	}
}

// AddRows takes in the elements of some rows, each of which is a document.
func (c *Counter[T]) AddRows(tokens []T, rows int) {
	width := len(tokens) / rows
	for row := range rows {
		c.Add(tokens[row*width:][:width])
	}
}

// Ranked returns the tokens but for those left out, in Keras's order: by falling count, then by falling value.
func (c *Counter[T]) Ranked(leftOut ...T) []T {
	tokens := slices.DeleteFunc(slices.Collect(maps.Keys(c.tallies)), func(t T) bool { return slices.Contains(leftOut, t) })
	slices.SortFunc(tokens, func(a, b T) int {
		return cmp.Or(cmp.Compare(c.tallies[b].count, c.tallies[a].count), cmp.Compare(b, a))
	})
	return tokens
}

// idf returns the inverse document frequency of each token.
func (c *Counter[T]) idf(tokens []T) []float64 {
	weights := make([]float64, len(tokens))
	for i, t := range tokens {
		weights[i] = math.Log1p(float64(c.documents) / float64(1+c.tallies[t].documents))
	}
	return weights
}
