package estimator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/argali-ml/argali/keras"
)

// evaluator evaluates one snapshot after another, and writes what follows from each.
type evaluator struct {
	*team
	spec      EvalSpec
	exporters []exporter
	events    eventLog
	// historyPath is empty where evaluations are not kept.
	historyPath string
	history     []Evaluation
	// logs are the names that a rehearsal has shown.
	logs []string
	last *Evaluation
}

func newEvaluator(t *team, spec EvalSpec, keepsHistory bool) (v *evaluator, err error) {
	if err := spec.Data.Err(); err != nil {
		return nil, fmt.Errorf("the evaluation data: %w", err)
	}
	if spec.Steps < 0 {
		return nil, fmt.Errorf("the steps of an evaluation must not be negative, but are %d", spec.Steps)
	}
	if err := checkHooks(spec.Hooks); err != nil {
		return nil, fmt.Errorf("the evaluation's %w", err)
	}
	suffix := ""
	if spec.Name != "" {
		if err := checkName("an evaluation", spec.Name); err != nil {
			return nil, err
		}
		suffix = "_" + spec.Name
	}
	v = &evaluator{team: t, spec: spec, events: eventLog{folder: filepath.Join(t.ModelDir, "eval"+suffix)}}
	if v.exporters, err = newExporters(t.ModelDir, spec); err != nil {
		return nil, err
	}
	if keepsHistory && t.isChief() {
		v.historyPath = filepath.Join(t.ModelDir, "evaluations"+suffix+".json")
		v.history, err = readHistory(v.historyPath)
	}
	return v, err
}

// rehearse evaluates one batch in this process, and exports to a temporary folder.
func (v *evaluator) rehearse(ctx context.Context, s snapshot) error {
	quiet := v.alone()
	quiet.Progress = io.Discard
	if v.spec.Steps == 0 && v.spec.Data.IsEndless() {
		return &keras.DataError{Validation: true, Err: errors.New("the data never ends; give a number of steps")}
	}
	logs, err := s.evaluate(ctx, quiet, EvalSpec{Data: v.spec.Data, Steps: 1})
	if fault, ok := errors.AsType[*keras.DataError](err); ok {
		return &keras.DataError{Validation: true, Err: fault.Err}
	} else if err != nil {
		return err
	}
	v.logs = slices.Sorted(maps.Keys(logs))
	if !v.isChief() {
		return nil
	}
	return rehearseExports(v.exporters, s, logs)
}

// judge is made by all workers together.
func (v *evaluator) judge(ctx context.Context, s snapshot) (Evaluation, error) {
	logs, err := s.evaluate(ctx, v.team, v.spec)
	if err != nil {
		return Evaluation{}, err
	}
	step, _ := s.progress()
	v.last = &Evaluation{Step: step, Logs: logs}
	v.printf("Evaluation at step %d - %s", step, describe(logs))
	return *v.last, nil
}

// publish writes the events, the exports and the history, on the chief. Doing so again for a step replaces them.
func (v *evaluator) publish(s snapshot, e Evaluation) error {
	if !v.isChief() || v.ModelDir == "" {
		return nil
	}
	if err := v.events.open(e.Step, v.historyPath != ""); err != nil {
		return err
	}
	if err := v.events.write(e.Step, scalars(e.Logs)...); err != nil {
		return err
	}
	for _, x := range v.exporters {
		folder, err := x.consider(s, e, v.historyPath != "")
		if errors.Is(err, errOvertaken) {
			v.printf("warning: step %d is not exported: %v", e.Step, x.blame(err))
		} else if err != nil {
			return x.blame(err)
		}
		if folder != "" {
			v.printf("Exported %s", folder)
		}
	}
	if v.historyPath == "" {
		return nil
	}
	v.history = append(slices.DeleteFunc(v.history, func(old Evaluation) bool { return old.Step >= e.Step }), e)
	return writeHistory(v.historyPath, v.history)
}

// atCheckpoint is what training does before it saves one. An interrupt must not cost that step its evaluation.
func (v *evaluator) atCheckpoint(ctx context.Context, t training) (keras.Logs, error) {
	s, err := t.current()
	if err != nil {
		return nil, err
	}
	evaluation, err := v.judge(context.WithoutCancel(ctx), s)
	if err != nil {
		return nil, err
	}
	return evaluation.Logs, v.agree(v.publish(s, evaluation))
}

func (v *evaluator) result() (*Result, error) {
	r := &Result{Evaluation: *v.last, History: v.history, Exports: map[string]string{}}
	for _, x := range v.exporters {
		steps, err := x.versions()
		if err != nil {
			return nil, x.blame(err)
		}
		if len(steps) > 0 {
			r.Exports[x.name] = x.path(steps[len(steps)-1])
		}
	}
	return r, nil
}

func (v *evaluator) close() error { return v.events.close() }

func describe(logs keras.Logs) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(logs)) {
		words = append(words, fmt.Sprintf("%s: %.5g", name, logs[name]))
	}
	return strings.Join(words, " - ")
}
