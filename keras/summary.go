package keras

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/wiring"
)

// Summary writes a table of the layers, with their output shapes and their numbers of parameters.
func (m *Model) Summary(w io.Writer) error {
	if !m.made() {
		return errNotMade
	}
	if w == nil {
		return errors.New("summary: the writer is nil")
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Model: %q\n\n", cmp.Or(NameOf(m), wiring.SnakeCase(classOf(m))))
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, row := range m.summaryRows() {
		if m.sequential {
			row = row[:len(row)-1]
		}
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush()
	total, trainable := countParameters(WeightsOf(m)), countParameters(TrainableWeightsOf(m))
	fmt.Fprintf(&text, "\nTotal params: %s\nTrainable params: %s\nNon-trainable params: %s\n",
		grouped(total), grouped(trainable), grouped(total-trainable))
	_, err := io.WriteString(w, text.String())
	return err
}

func (m *Model) summaryRows() [][]string {
	shapes, sources := map[Layer][]string{}, map[Layer][]string{}
	for _, n := range m.net.nodes {
		var outputs []string
		for _, out := range n.Outputs {
			outputs = append(outputs, internals.Type(out).Shape.String())
		}
		if shape := strings.Join(outputs, ", "); !slices.Contains(shapes[n.Layer], shape) {
			shapes[n.Layer] = append(shapes[n.Layer], shape)
		}
		for _, operand := range n.Operands() {
			if from := outletOf(operand).node; from != nil {
				sources[n.Layer] = append(sources[n.Layer], m.net.names[from.Layer])
			}
		}
	}
	rows := [][]string{{"Layer (type)", "Output shape", "Params", "Connected to"}}
	for _, layer := range m.net.layers {
		rows = append(rows, []string{
			fmt.Sprintf("%s (%s)", m.net.names[layer], classOf(layer)),
			strings.Join(shapes[layer], " or "),
			grouped(countParameters(WeightsOf(layer))),
			cmp.Or(strings.Join(sources[layer], ", "), "-"),
		})
	}
	return rows
}

func countParameters(variables []*Variable) int {
	count := 0
	for _, v := range variables {
		count += prim.Shape(v.Shape()).Size()
	}
	return count
}

// grouped writes a count with commas between the thousands.
func grouped(n int) string {
	digits := strconv.Itoa(n)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}
