package feed

import (
	"math"
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/kerasdoor"
	"github.com/argali-ml/argali/keras"
)

// Table returns a model's outputs as people read them: under the names of their targets, and for
// classes as the likeliest one and then the probability of each.
func (s *Signature) Table(outputs []*keras.Array) (columns []data.Column, err error) {
	for i, t := range s.Targets {
		name := t.Column
		if name == "" {
			name = t.Output
		}
		if len(t.Classes) == 0 {
			t.Classes = s.Labels
		}
		if len(t.Classes) == 0 || len(outputs[i].Shape()) > 2 {
			columns = append(columns, data.Column{Name: name, Values: outputs[i]})
			continue
		}
		if !s.logits[i] {
			t = keras.Target{Output: t.Output, Column: t.Column, Classes: t.Classes} // one that divides at a half, whatever the loss
		}
		likeliest, err := t.Classify(outputs[i])
		if err != nil {
			return nil, err
		}
		columns = append(columns, column(name, likeliest))
		scores, _ := keras.Values[float32](outputs[i]) // Classify has read them
		for class, values := range probabilities(scores, len(likeliest), len(t.Classes), s.logits[i]) {
			columns = append(columns, column(name+"_"+t.Classes[class], values))
		}
	}
	return columns, nil
}

// givesLogits goes by an output's loss where that tells, but never has probabilities pass through a softmax again.
func givesLogits(model *keras.Model, output int) bool {
	activation := Activation(model.Outputs()[output])
	logits, probabilities := kerasdoor.Open[keras.Model, keras.Event]().LossTakes(model, output)
	// Without a loss that takes logits, the metrics and Classify divide a single score at a half.
	scores := model.Outputs()[output]
	return !givesProbabilities(activation) && (logits || !probabilities && activation == linear && scores.Rank() > 1 && scores.Dim(-1) != 1)
}

func column[T string | float32](name string, values []T) data.Column {
	array, _ := keras.NewArray(values) // any length is a shape
	return data.Column{Name: name, Values: array}
}

// probabilities returns a value for each class and row. One score a row is that of the second of two classes.
func probabilities(scores []float32, rows, classes int, logits bool) [][]float32 {
	byClass := make([][]float32, classes)
	for row := range slices.Chunk(scores, len(scores)/rows) {
		switch {
		case len(row) == 1 && logits:
			row = softmax([]float32{0, row[0]})
		case len(row) == 1:
			row = []float32{1 - row[0], row[0]}
		case logits:
			row = softmax(row)
		}
		for class, p := range row {
			byClass[class] = append(byClass[class], p)
		}
	}
	return byClass
}

func softmax(logits []float32) []float32 {
	top, sum := slices.Max(logits), 0.0
	for _, x := range logits {
		sum += math.Exp(float64(x - top))
	}
	shares := make([]float32, len(logits))
	for i, x := range logits {
		shares[i] = float32(math.Exp(float64(x-top)) / sum)
	}
	return shares
}
