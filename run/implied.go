package run

import (
	"fmt"
	"strings"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run/internal/feed"
)

// compileAsImplied compiles a model whose file has no compile section, and says how.
func (d *document) compileAsImplied(s *supply, model *keras.Model) bool {
	var losses, metrics []string
	for _, out := range d.signature.Outputs {
		only := len(d.signature.Outputs) == 1
		target, found := d.signature.TargetOf(out.Name, s.all.sample.Columns)
		if !found {
			d.reportData("train", fmt.Errorf("there is no target for the output %q among the columns %s; name it in the source's key target",
				out.Name, feed.Listed(feed.Names(s.all.sample.Columns))))
			return false
		}
		loss, metric := impliedLoss(out.Tensor, target.Values)
		if loss == "" {
			d.missing("compile", fmt.Sprintf("with a loss: the output %q and its target imply none; classes usually end in a softmax", out.Name))
			return false
		}
		if metric = "[" + metric + "]"; !only {
			loss, metric = fmt.Sprintf("%q: %s", out.Name, loss), fmt.Sprintf("%q: %s", out.Name, metric)
		}
		losses, metrics = append(losses, loss), append(metrics, metric)
	}
	form := "{optimizer: adam, loss: %s, metrics: %s}"
	if len(losses) > 1 {
		form = "{optimizer: adam, loss: {%s}, metrics: {%s}}"
	}
	text := fmt.Sprintf(form, strings.Join(losses, ", "), strings.Join(metrics, ", "))
	section, err := codec.ParseYAML("", []byte(text))
	if !d.report(err) {
		return false
	}
	place(&section, d.outputPos(d.signature.Outputs[0].Name))
	d.notef(d.pos(), "there is no compile section, so this one is used: %s", text)
	return d.compile(model, section)
}

// impliedLoss returns the loss and the metric, in YAML, that suit an output and a batch of its targets, or "".
func impliedLoss(output keras.Tensor, targets *keras.Array) (loss, metric string) {
	isText, activation, shape := targets.DType() == keras.String, feed.Activation(output), targets.Shape()
	hasScores := output.Rank() > 1 && output.Dim(-1) != 1
	// A label stands for all the scores of the last axis.
	isLabel := hasScores && (len(shape) < output.Rank() || shape[len(shape)-1] == 1)
	switch {
	case activation == "softmax" && isLabel:
		return "sparse_categorical_crossentropy", "accuracy"
	case activation == "softmax":
		return "categorical_crossentropy", "accuracy"
	case activation == "linear" && isLabel:
		return "{SparseCategoricalCrossentropy: {from_logits: true}}", "accuracy"
	case isLabel:
		return "", ""
	case activation == "sigmoid" && hasScores:
		return "binary_crossentropy", "binary_accuracy"
	case activation == "sigmoid":
		return "binary_crossentropy", "accuracy"
	case activation == "linear" && (isText || targets.DType() == keras.Bool):
		return "{BinaryCrossentropy: {from_logits: true}}", "{BinaryAccuracy: {name: accuracy, threshold: 0}}"
	case isText:
		return "", ""
	}
	return "mse", "mae"
}
