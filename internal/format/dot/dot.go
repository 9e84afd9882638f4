// Package dot writes directed graphs in Graphviz's language. Whatever a label holds is shown as text.
package dot

import (
	"fmt"
	"io"
	"strings"
	"unicode"
)

// Graph is a drawing in the making. The zero value is empty.
type Graph struct {
	top   Box
	edges strings.Builder
	count int
}

// Box is a frame around nodes and other boxes.
type Box struct {
	label string
	nodes []string
	boxes []*Box
	named map[string]*Box
}

// Node identifies a node of a graph.
type Node int

// Style is the look of a node.
type Style string

// The styles.
const (
	Plain    Style = `fillcolor="#f2f2f2"`
	Weighted Style = `fillcolor="#d6e6f5"`
	Source   Style = `fillcolor="#dff0d8"`
	Backward Style = `fillcolor="#fde5cf"`
	Faint    Style = `color="#bbbbbb", fillcolor=white, fontcolor="#666666"`
)

// Top returns what holds the whole graph.
func (g *Graph) Top() *Box { return &g.top }

// Add adds a box inside b.
func (b *Box) Add(label string) *Box {
	b.boxes = append(b.boxes, &Box{label: label})
	return b.boxes[len(b.boxes)-1]
}

// Within returns the box at the end of a path of labels, and adds those that are missing.
func (b *Box) Within(labels ...string) *Box {
	for _, label := range labels {
		if b.named == nil {
			b.named = map[string]*Box{}
		}
		if b.named[label] == nil {
			b.named[label] = b.Add(label)
		}
		b = b.named[label]
	}
	return b
}

// Node adds a node that shows some lines.
func (g *Graph) Node(in *Box, style Style, lines ...string) Node {
	g.count++
	in.nodes = append(in.nodes, fmt.Sprintf("n%d [label=%s, %s];", g.count, quote(lines...), style))
	return Node(g.count)
}

// Edge adds an arrow, with a label unless that is empty.
func (g *Graph) Edge(from, to Node, label string) {
	if label != "" {
		label = " [label=" + quote(" "+label) + "]"
	}
	fmt.Fprintf(&g.edges, "\tn%d -> n%d%s;\n", from, to, label)
}

// Write writes the graph.
func (g *Graph) Write(w io.Writer) error {
	var text strings.Builder
	text.WriteString(`digraph {
	graph [fontname=Helvetica, fontsize=11, labeljust=l, color="#999999", style=rounded, ranksep=0.3];
	node [fontname=Helvetica, fontsize=11, shape=box, style="rounded,filled", color="#555555"];
	edge [fontname=Helvetica, fontsize=10, color="#555555", arrowsize=0.7];
`)
	g.top.write(&text, "\t", new(0))
	_, err := io.WriteString(w, text.String()+g.edges.String()+"}\n")
	return err
}

func (b *Box) write(text *strings.Builder, indent string, boxes *int) {
	for _, node := range b.nodes {
		text.WriteString(indent + node + "\n")
	}
	for _, inner := range b.boxes {
		*boxes++
		fmt.Fprintf(text, "%ssubgraph cluster%d {\n%[1]s\tlabel=%[3]s;\n", indent, *boxes, quote(inner.label))
		inner.write(text, indent+"\t", boxes)
		text.WriteString(indent + "}\n")
	}
}

// maxLine keeps a node within the width that Graphviz can lay out.
const maxLine = 200

// Graphviz gives meaning to a backslash and, in plain strings too, to HTML's entities.
var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `&`, `&amp;`)

func quote(lines ...string) string {
	escaped := make([]string, len(lines))
	for i, line := range lines {
		runes := []rune(line)
		if len(runes) > maxLine {
			runes = append(runes[:maxLine], '…')
		}
		for at, r := range runes {
			if !unicode.IsGraphic(r) {
				runes[at] = unicode.ReplacementChar
			}
		}
		escaped[i] = escapes.Replace(string(runes))
	}
	return `"` + strings.Join(escaped, `\n`) + `"`
}
