package feed

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
)

// vocabularies returns the known values of each input that a StringLookup reads directly.
func (s *Signature) vocabularies() map[string][]string {
	known, inputOf := map[string][]string{}, map[*Origin]string{}
	for _, in := range s.Inputs {
		inputOf[OriginOf(in.Tensor)] = in.Name
	}
	var search func(keras.Tensors)
	search = func(outputs keras.Tensors) {
		Walk(outputs, func(_ keras.Tensor, n *Origin) {
			switch layer := n.Layer.(type) {
			case *keras.Model:
				for i, inner := range layer.Inputs() {
					inputOf[OriginOf(inner)] = inputOf[OriginOf(n.Inputs[i])]
				}
				search(layer.Outputs())
			case *layers.StringLookup:
				if input := inputOf[OriginOf(n.Inputs[0])]; input != "" && !layer.Invert {
					known[input] = layer.Tokens()
				}
			}
		})
	}
	for _, out := range s.Outputs {
		search(keras.Tensors{out.Tensor})
	}
	return known
}

// plain returns a value without what people vary: letter case, wide letters, and a full stop at the end.
func plain(value string) string {
	return strings.ToLower(strings.TrimSuffix(norm.NFKC.String(value), "."))
}

// Respellings returns a warning for each input that has learned two values which may be meant as one.
func (s *Signature) Respellings() (warnings []string) {
	known := s.vocabularies()
	for _, in := range s.Inputs {
		first := map[string]string{}
		for _, value := range known[in.Name] {
			if earlier, seen := first[plain(value)]; seen {
				warnings = append(warnings, fmt.Sprintf("column %q has both %.40q and %.40q, which count as different values", in.Name, earlier, value))
				break
			}
			first[plain(value)] = value
		}
	}
	return warnings
}

// Unseen returns a warning for each input that has values in batches which the model does not know.
func (s *Signature) Unseen(ctx context.Context, batches data.Dataset[data.Batch]) (warnings []string, err error) {
	known, tallies := s.vocabularies(), map[string]*unseen{}
	if len(known) == 0 {
		return nil, nil
	}
	for name, values := range known {
		tallies[name] = newUnseen(values)
	}
	before := 0
	for batch, err := range batches.Read(ctx, data.Pass{Borrow: true}) {
		if err != nil {
			return nil, err
		}
		for _, c := range batch.Columns {
			if values, _ := keras.Values[string](c.Values); tallies[c.Name] != nil {
				for i, value := range values {
					tallies[c.Name].add(value, before+i*batch.Rows()/len(values)+1)
				}
			}
		}
		before += batch.Rows()
	}
	for _, in := range s.Inputs {
		if u := tallies[in.Name]; u != nil && u.count > 0 {
			warnings = append(warnings, fmt.Sprintf("column %q: the model does not know %d of its values, such as %s", in.Name, u.count, u.example))
		}
	}
	return warnings, nil
}

// unseen counts the values of a column that a vocabulary lacks.
type unseen struct {
	// spellings has the known values by their plain form.
	spellings map[string][]string
	count     int
	// example is the first that is a known one respelled, or else the first of all.
	example   string
	respelled bool
}

func newUnseen(known []string) *unseen {
	u := &unseen{spellings: map[string][]string{}}
	for _, value := range known {
		u.spellings[plain(value)] = append(u.spellings[plain(value)], value)
	}
	return u
}

func (u *unseen) add(value string, row int) {
	near := u.spellings[plain(value)]
	if value == "" || slices.Contains(near, value) {
		return
	}
	switch u.count++; {
	case len(near) > 0 && !u.respelled:
		u.example, u.respelled = fmt.Sprintf("%.40q in row %d, which was spelled %.40q in training", value, row, near[0]), true
	case u.count == 1:
		u.example = fmt.Sprintf("%.40q in row %d", value, row)
	}
}
