package keras

import (
	"fmt"
	"math"
	"strings"
)

// Logs holds the loss and the metrics under Keras's names, such as "loss" and "val_accuracy". A
// metric with several values has an entry for each: "f1_score[0]", "f1_score[1]".
type Logs map[string]float64

// History records the logs of each epoch of a Fit.
type History struct {
	// Epochs lists those that were run, counted from 0.
	Epochs []int
	// Metrics holds a value for each epoch that had one.
	Metrics map[string][]float64

	_ struct{}
}

func (h *History) record(epoch int, logs Logs) {
	h.Epochs = append(h.Epochs, epoch)
	for name, value := range logs {
		h.Metrics[name] = append(h.Metrics[name], value)
	}
}

// entries are logs in the order in which they are shown.
type entries []entry

type entry struct {
	name  string
	value float64
}

// claimMetrics makes the metrics' variables hold j's sums. All jobs of a model use the same variables,
// and another may have had a turn, from a callback or on another goroutine.
func (j *job) claimMetrics() (err error) {
	r := &j.model.runner
	if j.mode == predicting || r.measuring == j {
		return nil
	}
	if last := r.measuring; last != nil {
		if last.sums, err = last.objective.Snapshot(); err != nil {
			return err
		}
	}
	r.measuring = j
	return j.objective.Restore(j.sums)
}

func (j *job) resetMetrics() error {
	j.model.mutex.Lock()
	defer j.model.mutex.Unlock()
	if err := j.claimMetrics(); err != nil {
		return err
	}
	return j.objective.Reset()
}

// results reads the running metrics.
func (j *job) results(prefix string) (entries, error) {
	j.model.mutex.Lock()
	defer j.model.mutex.Unlock()
	if err := j.claimMetrics(); err != nil {
		return nil, err
	}
	results, err := j.objective.Results()
	var all entries
	for _, result := range results {
		for i, value := range result.Values {
			name := prefix + result.Name
			if !result.Scalar {
				name = fmt.Sprintf("%s[%d]", name, i)
			}
			all = append(all, entry{name, value})
		}
	}
	return all, err
}

func (all entries) logs() Logs {
	logs := Logs{}
	for _, e := range all {
		logs[e.name] = e.value
	}
	return logs
}

func (all entries) String() string {
	words := make([]string, len(all))
	for i, e := range all {
		format := "%s: %.4f"
		if size := math.Abs(e.value); size != 0 && size < 1e-3 || size >= 1e7 {
			format = "%s: %.4e"
		}
		words[i] = fmt.Sprintf(format, e.name, e.value)
	}
	return strings.Join(words, " - ")
}

// HigherIsBetter tells in which direction a log, such as "val_accuracy", improves. That is known for
// losses, and for metrics that are [engine.Directed], as all built-in ones are.
func (m *Model) HigherIsBetter(log string) (higher, known bool) {
	if !m.made() {
		return false, false
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.compiled == nil {
		return false, false
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(log, validationPrefix), "[")
	return m.compiled.objective.HigherIsBetter(name)
}
