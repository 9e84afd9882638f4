package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// maxExpansion bounds the values that aliases add to a document, which can grow exponentially.
const maxExpansion = 100_000

// ParseYAML parses one YAML document; an empty one is null. File names the source in positions.
func ParseYAML(file string, data []byte) (Value, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var first, second yaml.Node
	if err := decoder.Decode(&first); errors.Is(err, io.EOF) {
		return Value{Pos: Pos{File: file}}, nil
	} else if err != nil {
		return Value{}, yamlSyntaxError(file, err)
	}
	if err := decoder.Decode(&second); err == nil {
		return Value{}, Errorf(Pos{file, second.Line}, "a second YAML document starts here; the file must hold only one")
	} else if !errors.Is(err, io.EOF) {
		return Value{}, yamlSyntaxError(file, err)
	}
	reader := yamlReader{file: file}
	return reader.value(first.Content[0], 0)
}

var yamlErrorStart = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?`)

// yamlSyntaxError recovers the line, which package yaml gives only in its message.
func yamlSyntaxError(file string, err error) error {
	start := yamlErrorStart.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(start[1])
	return Errorf(Pos{file, line}, "invalid YAML: %s", err.Error()[len(start[0]):])
}

type yamlReader struct {
	file        string
	openAliases int
	expanded    int
}

func (r *yamlReader) value(node *yaml.Node, depth int) (Value, error) {
	pos := Pos{r.file, node.Line}
	if r.openAliases > 0 {
		r.expanded++
	}
	switch {
	case depth > maxDepth:
		return Value{}, Errorf(pos, "nested more than %d levels deep, or an anchor contains itself", maxDepth)
	case r.expanded > maxExpansion:
		return Value{}, Errorf(pos, "aliases expand to more than %d values", maxExpansion)
	case node.Kind == yaml.AliasNode:
		r.openAliases++
		defer func() { r.openAliases-- }()
		return r.value(node.Alias, depth)
	}
	switch tag := node.ShortTag(); {
	case node.Kind == yaml.ScalarNode:
		return yamlScalar(node, pos)
	case node.Kind == yaml.MappingNode && tag == "!!map":
		fields, err := r.mapping(node, depth+1)
		return Value{Kind: Map, Pos: pos, Fields: fields}, err
	case node.Kind == yaml.SequenceNode && tag == "!!seq":
		items := make([]Value, len(node.Content))
		for i, child := range node.Content {
			var err error
			if items[i], err = r.value(child, depth+1); err != nil {
				return Value{}, err
			}
		}
		return Value{Kind: List, Pos: pos, Items: items}, nil
	default:
		return Value{}, Errorf(pos, "the YAML tag %s is not supported", tag)
	}
}

func (r *yamlReader) mapping(node *yaml.Node, depth int) ([]Field, error) {
	var fields []Field
	var merged []Value
	for i := 0; i < len(node.Content); i += 2 {
		key, err := r.value(node.Content[i], depth)
		if err != nil {
			return nil, err
		}
		entry, err := r.value(node.Content[i+1], depth)
		switch isMerge := node.Content[i].ShortTag() == "!!merge"; {
		case err != nil:
			return nil, err
		case isMerge && entry.Kind == List:
			merged = append(merged, entry.Items...)
		case isMerge:
			merged = append(merged, entry)
		case key.Kind == List || key.Kind == Map:
			return nil, Errorf(key.Pos, "a key must be a word or a number, not %s", key.brief())
		case key.Kind == String:
			fields = append(fields, Field{key.Text, key.Pos, entry})
		default:
			fields = append(fields, Field{string(key.JSON()), key.Pos, entry})
		}
	}
	if err := duplicateKey(fields); err != nil || len(merged) == 0 {
		return fields, err
	}
	return merge(fields, merged)
}

// merge applies "<<": a map's own keys win, then those of the earlier sources.
func merge(fields []Field, sources []Value) ([]Field, error) {
	given := map[string]bool{}
	var all []Field
	for _, source := range append([]Value{MapOf(fields...)}, sources...) {
		if source.Kind != Map {
			return nil, Errorf(source.Pos, "<< merges maps, not %s", source.brief())
		}
		for _, f := range source.Fields {
			if !given[f.Key] {
				given[f.Key] = true
				all = append(all, f)
			}
		}
	}
	return all, nil
}

func yamlScalar(node *yaml.Node, pos Pos) (Value, error) {
	switch tag := node.ShortTag(); tag {
	case "!!str", "!!timestamp", "!!merge":
		return Value{Kind: String, Pos: pos, Text: node.Value}, nil
	case "!!null", "!!bool", "!!int", "!!float":
	default:
		return Value{}, Errorf(pos, "the YAML tag %s is not supported", tag)
	}
	var scalar any
	if err := node.Decode(&scalar); err != nil {
		return Value{}, Errorf(pos, "%q is not a valid %s", node.Value, node.ShortTag())
	}
	v := Value{Pos: pos}
	switch x := scalar.(type) {
	case bool:
		v.Kind, v.Bool = Bool, x
	case int, int64, uint64:
		v.Kind, v.Text = Number, fmt.Sprint(x)
	case float64:
		v.Kind, v.Text = Number, formatFloat(x, 64)
	}
	return v, nil
}

// YAML returns v as a YAML document, with each list of scalars on one line.
func (v Value) YAML() []byte {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(v.yamlNode()), encoder.Close()); err != nil {
		// Only a Number with a malformed literal gets here, and JSON is YAML too.
		return append(v.JSON(), '\n')
	}
	return out.Bytes()
}

var yamlNonFinite = map[string]string{"NaN": ".nan", "Infinity": ".inf", "-Infinity": "-.inf"}

func (v Value) yamlNode() *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch v.Kind {
	case String:
		node.Tag, node.Value = "!!str", strings.ToValidUTF8(v.Text, "\ufffd")
		// Package yaml's block style loses leading blank lines, and it leaves the merge key bare.
		if strings.ContainsAny(v.Text, "\n\u0085\u2028\u2029") || v.Text == "<<" {
			node.Style = yaml.DoubleQuotedStyle
		}
	case List:
		node.Kind, node.Style = yaml.SequenceNode, yaml.FlowStyle
		for _, item := range v.Items {
			if item.Kind == List || item.Kind == Map {
				node.Style = 0
			}
			node.Content = append(node.Content, item.yamlNode())
		}
	case Map:
		node.Kind = yaml.MappingNode
		for _, f := range v.Fields {
			node.Content = append(node.Content, Str(f.Key).yamlNode(), f.Value.yamlNode())
		}
	default:
		node.Value = string(v.JSON())
		if spelled, ok := yamlNonFinite[node.Value]; ok {
			node.Value = spelled
		}
	}
	return node
}
