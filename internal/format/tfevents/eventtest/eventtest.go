// Package eventtest reads event files back for tests. tools/parity/board.py has real TensorBoard read them.
package eventtest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/argali-ml/argali/internal/format/tfrecord"
)

// Point is a value of a series.
type Point struct {
	Step    int64
	Plugin  string
	Numbers []float64
	Strings []string
}

// Node is a node of a graph.
type Node struct {
	Op     string
	Inputs []string
}

// Run is what the event files of a folder hold.
type Run struct {
	Files, Starts, Graphs int
	Series                map[string][]Point
	Nodes                 map[string]Node
}

// Steps returns those of a series, in the order of writing.
func (r *Run) Steps(tag string) (steps []int64) {
	for _, p := range r.Series[tag] {
		steps = append(steps, p.Step)
	}
	return steps
}

// Scalars returns the values of a series.
func (r *Run) Scalars(tag string) (values []float64) {
	for _, p := range r.Series[tag] {
		values = append(values, p.Numbers...)
	}
	return values
}

// Read reads a folder, and ends the test if a file is damaged.
func Read(tb testing.TB, folder string) *Run {
	tb.Helper()
	check := func(err error) {
		if err != nil {
			tb.Fatal(err)
		}
	}
	entries, err := os.ReadDir(folder)
	check(err)
	run := &Run{Files: len(entries), Series: map[string][]Point{}, Nodes: map[string]Node{}}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		check(err)
		records, err := tfrecord.NewReader(bytes.NewReader(content))
		check(err)
		for record, err := records.Next(); !errors.Is(err, io.EOF); record, err = records.Next() {
			check(err)
			run.add(record)
		}
	}
	return run
}

func (r *Run) add(event message) {
	r.Starts, r.Graphs = r.Starts+len(event.all(7)), r.Graphs+len(event.all(4))
	for _, n := range event.at(4).all(1) {
		r.Nodes[string(n.at(1))] = Node{string(n.at(2)), n.strings(3)}
	}
	for _, value := range event.at(5).all(1) {
		step, _ := protowire.ConsumeVarint(event.at(2))
		tag, tensor := string(value.at(1)), value.at(8)
		p := Point{Step: int64(step), Plugin: string(value.at(9).at(1).at(1)), Strings: tensor.strings(8)}
		content := tensor.at(4)
		if isDouble := tensor.at(1)[0] == 2; isDouble {
			p.Numbers = make([]float64, len(content)/8)
			_, _ = binary.Decode(content, binary.LittleEndian, p.Numbers)
		} else if single := float32(0); len(content) > 0 {
			_, _ = binary.Decode(content, binary.LittleEndian, &single)
			p.Numbers = []float64{float64(single)}
		}
		r.Series[tag] = append(r.Series[tag], p)
	}
}

type message []byte

func (m message) all(field protowire.Number) (values []message) {
	for len(m) > 0 {
		number, wire, start := protowire.ConsumeTag(m)
		end := start + protowire.ConsumeFieldValue(number, wire, m[start:])
		value := m[start:end]
		if wire == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		if m = m[end:]; number == field {
			values = append(values, value)
		}
	}
	return values
}

func (m message) at(field protowire.Number) message { return append(m.all(field), nil)[0] }

func (m message) strings(field protowire.Number) (texts []string) {
	for _, value := range m.all(field) {
		texts = append(texts, string(value))
	}
	return texts
}
