package run

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/distributedoor"
)

const multiWorker = "multi_worker"

type distributeSection struct {
	Strategy          string `oneof:"one_device mirrored multi_worker"`
	Devices           []string
	Threads           int    `min:"0"`
	Precision         string `oneof:"float32 tf32 mixed_bfloat16"`
	Protocol          string `oneof:"mpi nccl"`
	Sharding          string `oneof:"rows files none"`
	Timeout, Patience limit
}

// limit is a time that the workers wait.
type limit time.Duration

func init() {
	codec.RegisterType(func(_ *codec.Decoder, v codec.Value) (limit, error) {
		d, err := time.ParseDuration(v.Text)
		if err != nil || d < time.Second {
			return 0, fmt.Errorf("give a time of at least 1s with its unit, such as 90s, 10m or 2h, not %s", v.JSON())
		}
		return limit(d), nil
	}, nil)
}

// strategy returns where to train. After a problem that is the default.
func (d *document) strategy() (strategy distribute.Strategy) {
	s, ok := decode[distributeSection](d, "distribute", d.root.At("distribute"))
	var chosen distribute.Strategy
	switch {
	case !ok:
		return strategy
	case s.Strategy == multiWorker:
		chosen = distribute.MultiWorker(s.Devices...)
	case s.Strategy == "mirrored" || s.Strategy == "" && len(s.Devices) > 1:
		chosen = distribute.Mirrored(s.Devices...)
	case len(s.Devices) > 1:
		d.problemf(d.pos("distribute", "devices"), "distribute.devices: one_device takes one device, not %d; set distribute.strategy to mirrored", len(s.Devices))
		return strategy
	default:
		chosen = distribute.OneDevice(cmp.Or(s.Devices...))
	}
	chosen = chosen.WithThreads(s.Threads).WithPrecision(distribute.Precision(s.Precision)).WithProtocol(distribute.Protocol(s.Protocol)).
		WithSharding(distribute.Sharding(s.Sharding)).WithTimeout(time.Duration(s.Timeout)).WithPatience(time.Duration(s.Patience))
	if d.reportAt(d.pos("distribute"), "distribute: ", chosen.Err()) {
		return chosen
	}
	return strategy
}

// dealsFiles reports whether each worker is to read only some of the training files, which must then stay files.
func (d *document) dealsFiles() bool {
	return d.root.At("distribute", "sharding").Text == string(distribute.ShardFiles)
}

func (d *document) checkDealing(train contents, p pipeline) {
	switch pos := d.pos("distribute", "sharding"); {
	case train.storage == inMemory || train.isSeries:
		d.problemf(pos, "distribute.sharding: files needs data.train to be csv, jsonl, tfrecord, text or images; use rows")
	case d.has("data", "split") || d.fit.ValidationSplit > 0:
		d.problemf(pos, "distribute.sharding: files cannot be dealt out once their rows are split; give data.validation")
	case orZero(p.Cache):
		d.problemf(d.pos("data", "cache"), "data.cache would have each worker keep all files, where sharding deals them out; remove one of them")
	}
}

// join meets the other workers, if the run has any, and sees that they have the same file.
func (d *document) join() error {
	if d.root.At("distribute", "strategy").Text != multiWorker {
		if count := collective.Processes(); count > 1 {
			d.problemf(d.pos("distribute", "strategy"), "mpirun has started %d processes, and each would train alone; set distribute.strategy to %s", count, multiWorker)
		}
		return nil
	}
	world, err := distributedoor.Open[distribute.Strategy]().World(d.strategy())
	if !d.reportAt(d.pos("distribute", "strategy"), "distribute.strategy: ", err) || world == nil {
		return nil
	}
	if d.world = world; !d.isChief() {
		d.options.Progress = io.Discard
	}
	return d.compareFiles()
}

// isChief holds too for a process that trains alone.
func (d *document) isChief() bool { return d.world == nil || d.world.Rank() == 0 }

// shared returns the file without what a worker may choose for itself.
func (d *document) shared() codec.Value {
	root := withStrings(d.root, func(*codec.Value) {})
	section := root.At("distribute")
	section.Delete("devices")
	section.Delete("threads")
	root.Set("distribute", section)
	root.Delete("output")
	if section.At("sharding").Text == string(distribute.ShardNone) {
		root.Delete("data")
	}
	return root
}

func (d *document) compareFiles() error {
	texts, err := d.world.AllGather(d.shared().JSON())
	if err != nil {
		return err
	}
	for rank, text := range texts {
		if bytes.Equal(text, texts[0]) {
			continue
		}
		chief, chiefErr := codec.ParseJSON(d.path, texts[0])
		other, otherErr := codec.ParseJSON(d.path, text)
		if err := errors.Join(chiefErr, otherErr); err != nil {
			return err
		}
		if key, a, b := difference("", chief, other); key != "" {
			return fmt.Errorf("%s: the workers have different run files: %s is %s for the chief, but %s for worker %d", d.path, key[1:], excerpt(a), excerpt(b), rank)
		}
	}
	return nil
}

// difference returns the first place where two values differ, as dotted keys after the given ones, or "".
func difference(keys string, a, b codec.Value) (string, codec.Value, codec.Value) {
	switch {
	case a.Kind == codec.Map && b.Kind == codec.Map:
		for _, f := range slices.Concat(a.Fields, b.Fields) {
			if at, x, y := difference(keys+"."+f.Key, a.At(f.Key), b.At(f.Key)); at != "" {
				return at, x, y
			}
		}
	case a.Kind == codec.List && b.Kind == codec.List && len(a.Items) == len(b.Items):
		for i := range a.Items {
			if at, x, y := difference(keys+"."+strconv.Itoa(i), a.Items[i], b.Items[i]); at != "" {
				return at, x, y
			}
		}
	case !a.Equal(b):
		return keys, a, b
	}
	return "", a, b
}

func excerpt(v codec.Value) string {
	const longest = 80
	switch text := []rune(string(v.JSON())); {
	case v.Kind == codec.Null:
		return "not set"
	case len(text) > longest:
		return string(text[:longest]) + "..."
	default:
		return string(text)
	}
}

// agree returns a worker's own error, or else that of the first other who has one. So all start, or none does.
func (d *document) agree(own error) error {
	if d.world == nil {
		return own
	}
	var text []byte
	if own != nil {
		text = []byte(own.Error())
	}
	texts, err := d.world.AllGather(text)
	for rank, text := range texts {
		if len(text) > 0 {
			return cmp.Or(own, fmt.Errorf("worker %d cannot start: %s", rank, text))
		}
	}
	return cmp.Or(own, err)
}
