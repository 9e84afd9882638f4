package keras

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
)

const firstBatchKey = "first_batch"

// survey notes what the Fit begins with. Its step must have been traced.
func (b *backup) survey() error {
	f, m := b.fit, b.fit.model
	return m.whileIntact(func() error {
		// What cannot be encoded, for a class that is not registered, is not compared.
		layers, _ := encodeLayer(m)
		compile, _ := m.compileConfig(new(codec.Encoder))
		compile.Delete("optimizer")
		// Its arguments, and not the rate that a callback may have set.
		optimizer, _ := new(codec.Encoder).Object(m.compiled.optimizer.Optimizer())
		all := codec.MapOf(codec.F("model", layers), codec.F("compile", compile), codec.F("optimizer", optimizer), codec.F("data", f.dataSettings()))
		if m.seedChosen {
			all.Set("seed", codec.Value{Kind: codec.Number, Text: strconv.FormatInt(m.seed, 10)})
		}
		classWeight := codec.MapOf()
		for _, class := range slices.Sorted(maps.Keys(f.ClassWeight)) {
			classWeight.Set(strconv.Itoa(class), codec.Float(f.ClassWeight[class]))
		}
		all.Set("class_weight", classWeight)
		all.Set("initial_epoch", codec.Int(f.InitialEpoch))
		b.settings = editMaps(all, func(v *codec.Value) {
			v.Delete("trainable") // a callback may change it, so frozenAtStart has it apart
			v.Delete(sharedKey)
		})
		b.frozenAtStart = m.frozenLayers()
		return b.findOutside()
	})
}

// dataSettings has what gives a position in the data its meaning, as far as that is cheap to know.
func (f *fitting) dataSettings() codec.Value {
	settings := codec.MapOf(codec.F("batch_size", codec.Int(f.first.Rows())), codec.F("steps_per_epoch", codec.Int(f.StepsPerEpoch)))
	if count, known := f.batches.Len(); known && !f.job.crew.hasOwnData() {
		settings.Set("batches", codec.Int(count))
	}
	settings.Set(firstBatchKey, digestOf(f.first))
	return settings
}

func digestOf(batch data.Batch) codec.Value {
	digest := sha256.New()
	for _, column := range batch.Columns {
		values := (*prim.Array)(column.Values)
		_, _ = fmt.Fprintf(digest, "%q %v", column.Name, values.Type())
		if values.DType() == String {
			_, _ = fmt.Fprintf(digest, "%q", prim.Values[string](values))
		} else {
			_, _ = digest.Write(datasetOf(values).Data)
		}
	}
	return codec.Str(fmt.Sprintf("%x", digest.Sum(nil)[:8]))
}

// changes is how a Fit differs from the one that saved a checkpoint.
type changes struct {
	// all describes each, those of the kinds below too.
	all                      []string
	data, seed, rate, frozen bool
	// unrepeatable is set where the data differs each time that it is read, and so cannot be compared.
	unrepeatable bool
}

func (b *backup) compare(ctx context.Context, c *checkpoint.Checkpoint) (changed changes, err error) {
	was, is := c.Settings, b.settings
	differs := func(keys ...string) bool { return !was.At(keys...).Equal(is.At(keys...)) }
	if differs("data", firstBatchKey) {
		again, err := b.fit.job.firstBatch(ctx, b.fit.batches)
		if err != nil {
			return changed, err
		}
		changed.unrepeatable = !digestOf(again).Equal(is.At("data", firstBatchKey))
	}
	otherValues := differs("data", firstBatchKey) && !changed.unrepeatable
	was, is = withoutFirstBatch(was), withoutFirstBatch(is)
	changed.all = checkpoint.Changes(was, is)
	if otherValues && !differs("data") {
		changed.all = append(changed.all, "the data begins with other values")
	}
	changed.data, changed.seed, changed.rate = otherValues || differs("data"), differs("seed"), differs("optimizer", "config", "learning_rate")
	if changed.frozen = !slices.Equal(b.frozenAtStart, c.FrozenAtStart) && !slices.Equal(b.frozenAtStart, c.Frozen); changed.frozen {
		changed.all = append(changed.all, fmt.Sprintf("the frozen layers were %q and are %q", c.FrozenAtStart, b.frozenAtStart))
	}
	return changed, nil
}

func withoutFirstBatch(settings codec.Value) codec.Value {
	return editMaps(settings, func(v *codec.Value) { v.Delete(firstBatchKey) })
}
