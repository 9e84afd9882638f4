package tfevents

import (
	"bytes"
	"image"
	"image/png"
	"math"
	"strconv"
	"strings"

	"github.com/argali-ml/argali/internal/format/tfproto"
	"github.com/argali-ml/argali/internal/prim"
)

// The fields of Summary.Value, SummaryMetadata and its PluginData.
const (
	valueTag      = 1
	valueTensor   = 8
	valueMetadata = 9

	metadataPlugin = 1

	pluginName    = 1
	pluginContent = 2
)

// Value is a Summary.Value, in the form that TensorFlow 2's tf.summary gives it.
type Value tfproto.Message

func value(tag, plugin, content string, tensor tfproto.Message) Value {
	metadata := tfproto.Message{}.Bytes(metadataPlugin, tfproto.Message{}.Text(pluginName, plugin).Text(pluginContent, content))
	return Value(tfproto.Message{}.Text(valueTag, tag).Bytes(valueTensor, tensor).Bytes(valueMetadata, metadata))
}

// Scalar returns a number, which is stored as a float32.
func Scalar(tag string, number float64) Value {
	return value(tag, "scalars", "", tfproto.Tensor(prim.Scalar(float32(number))))
}

// Text returns Markdown.
func Text(tag, text string) Value {
	return value(tag, "text", "", tfproto.Tensor(prim.Scalar(strings.ToValidUTF8(text, "\ufffd"))))
}

// KerasModel returns what Keras's to_json gives, which TensorBoard draws as the conceptual graph.
func KerasModel(json []byte) Value {
	return value("keras", "graph_keras_model", "1", tfproto.Tensor(prim.Scalar(string(json))))
}

// Images returns pictures, of which there must be at least one.
func Images(tag string, pictures ...image.Image) (Value, error) {
	size := pictures[0].Bounds().Size()
	parts := []string{strconv.Itoa(size.X), strconv.Itoa(size.Y)}
	for _, picture := range pictures {
		var encoded bytes.Buffer
		if err := png.Encode(&encoded, picture); err != nil {
			return nil, err
		}
		parts = append(parts, encoded.String())
	}
	return value(tag, "images", "", tfproto.Tensor(prim.Wrap(parts, prim.Shape{len(parts)}))), nil
}

const buckets = 30

// Histogram returns the counts of a flat array's finite elements in buckets of equal width.
func Histogram(tag string, a *prim.Array) Value {
	low, high := FiniteRange(a)
	width := (high - low) / buckets
	rows := make([]float64, 0, 3*buckets) // left edge, right edge, count
	for i := range buckets {
		rows = append(rows, low+float64(i)*width, low+float64(i+1)*width, 0)
	}
	rows[len(rows)-2] = high
	for i := range a.Size() {
		switch v := a.Float64(i); {
		case v == high:
			rows[len(rows)-1]++
		case v >= low && v < high:
			rows[3*min(int((v-low)/width), buckets-1)+2]++
		}
	}
	return value(tag, "histograms", "", tfproto.Doubles(rows, prim.Shape{buckets, 3}))
}

// FiniteRange returns the least and the greatest finite element of a flat array, or zeros if it has none.
func FiniteRange(a *prim.Array) (low, high float64) {
	low, high = math.Inf(1), math.Inf(-1)
	for i := range a.Size() {
		if v := a.Float64(i); math.Abs(v) <= math.MaxFloat64 {
			low, high = min(low, v), max(high, v)
		}
	}
	if low > high {
		return 0, 0
	}
	return low, high
}
