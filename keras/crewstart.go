package keras

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/wiring"
)

// setting is something that all workers must have in common.
type setting struct {
	Name, Value string
	// Hashed is set if the value would tell a reader nothing.
	Hashed bool
}

func settingOf(name string, value any) setting { return setting{Name: name, Value: fmt.Sprint(value)} }

func hashedSetting(name string, value []byte) setting {
	return setting{name, fmt.Sprintf("%x", sha256.Sum256(value)), true}
}

// introduction is what a worker says of itself at the start.
type introduction struct {
	Settings  []setting
	Counters  checkpoint.Counters
	Listening bool
}

// muster refuses workers that differ in the model, the devices or the given settings, and gives all the
// chief's seed and counters.
func (c *crew) muster(m *Model, strategy distribute.Strategy, callbacks []Callback, settings ...setting) error {
	if c == nil {
		return nil
	}
	team, err := strategies.Team(strategy)
	if err != nil {
		return err
	}
	c.sharding = distribute.Sharding(strategies.Sharding(strategy))
	own := introduction{Listening: len(callbacks) > 0}
	err = m.whileIntact(func() error {
		own.Settings = slices.Concat(settings, m.settings(), []setting{
			settingOf("the replicas", team), settingOf("the sharding", c.sharding), settingOf("the callbacks that all need", sharedCallbacks(callbacks)),
		})
		own.Counters = m.counters()
		return nil
	})
	if err != nil {
		return err
	}
	all, err := c.introduce(own)
	if err != nil {
		return err
	}
	c.listening = slices.ContainsFunc(all, func(i introduction) bool { return i.Listening })
	return m.whileIntact(func() error {
		chief := all[0].Counters
		m.steps, m.epochs, m.runner.inferences = chief.Steps, chief.Passes, chief.Inferences
		if m.seed != chief.Seed {
			m.seed = chief.Seed
			m.addressWeights()
		}
		return nil
	})
}

// introduce returns the introductions of all workers, if their settings agree.
func (c *crew) introduce(own introduction) ([]introduction, error) {
	text, err := json.Marshal(own)
	if err != nil {
		return nil, err
	}
	texts, err := c.gather(text)
	if err != nil {
		return nil, err
	}
	all := make([]introduction, len(texts))
	for worker, text := range texts {
		if err := json.Unmarshal(text, &all[worker]); err != nil {
			return nil, err
		}
		if err := compareSettings(all[0].Settings, all[worker].Settings); err != nil {
			return nil, &sharedError{fmt.Errorf("worker %d disagrees with worker 0 on %w", worker, err)}
		}
	}
	return all, nil
}

func compareSettings(chief, other []setting) error {
	for i, s := range other[:min(len(chief), len(other))] {
		switch {
		case s == chief[i]:
		case s.Hashed:
			return errors.New(s.Name)
		default:
			return fmt.Errorf("%s: it has %s, not %s", s.Name, s.Value, chief[i].Value)
		}
	}
	if len(chief) != len(other) {
		return errors.New("the version of Argali")
	}
	return nil
}

// settings describes all of the model that a broadcast of its variables does not make equal. It needs m.mutex.
func (m *Model) settings() []setting {
	// What cannot be encoded, for a class that is not registered, is not compared.
	layers, _ := encodeLayer(m)
	var compile codec.Value
	var kept []byte
	if m.compiled != nil {
		compile, _ = m.compileConfig(new(codec.Encoder))
	}
	for _, s := range shelvesOf(m, nil) {
		if keeper, _ := s.keptPlaces(); keeper != nil {
			kept = fmt.Append(kept, keeper.Save())
		}
	}
	return []setting{
		hashedSetting("the model's layers", editMaps(layers, func(v *codec.Value) { v.Delete(sharedKey) }).JSON()),
		settingOf("the frozen layers", m.frozenLayers()),
		hashedSetting("the optimizer, the loss or the metrics", compile.JSON()),
		hashedSetting("the vocabularies or the classes", fmt.Append(kept, m.targets)),
	}
}

// counters needs m.mutex.
func (m *Model) counters() checkpoint.Counters {
	return checkpoint.Counters{Seed: m.seed, Steps: m.steps, Passes: m.epochs, Inferences: m.runner.inferences}
}

// sharedCallbacks names those that change what the workers do together. Any other may be on some workers only.
func sharedCallbacks(callbacks []Callback) (classes []string) {
	for _, callback := range callbacks {
		if requester, ok := wiring.As[checkpoint.Requester](callback); ok {
			classes = append(classes, fmt.Sprintf("checkpoints each %d steps", requester.CheckpointPolicy("").Steps))
		} else if pacer, ok := callback.(wiring.Pacer); ok {
			classes = append(classes, fmt.Sprint("the pace ", pacer.Pace()))
		} else if _, ok := wiring.As[function.Wrapper](callback); ok {
			classes = append(classes, callbackClass(callback))
		}
	}
	return classes
}

func (o FitOptions) settings() []setting {
	return []setting{
		settingOf("the call", "Fit"), settingOf("the epochs", o.Epochs), settingOf("the initial epoch", o.InitialEpoch),
		settingOf("the steps of an epoch", o.StepsPerEpoch), settingOf("the class weights", o.ClassWeight),
		settingOf("having validation data", !o.Validation.IsZero()), settingOf("the steps of validation", o.ValidationSteps),
		settingOf("the frequency of validation", o.ValidationFreq),
	}
}
