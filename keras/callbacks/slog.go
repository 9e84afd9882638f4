package callbacks

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"os"
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/keras"
)

func init() { codec.MustRegister[keras.Callback](&SlogLogger{}, codec.Class{}) }

// SlogLogger reports through log/slog that training begins or resumes, the logs of each epoch, and how
// training ends. A record has the epoch, from 1, the model's step, and the logs in a group "logs".
type SlogLogger struct {
	// Logger is [slog.Default] by default.
	Logger *slog.Logger `keras:"-"`
	// Format, "text" or "json", makes a logger to standard error, for a run file.
	Format string `oneof:"text json"`
	// LogFreq, if a number of steps, adds a record of the running logs after every so many.
	LogFreq Frequency `min:"0"`

	_ [0]func()
}

// Check implements [keras.Checker].
func (c *SlogLogger) Check(*keras.Outline) error {
	if c.Logger != nil && c.Format != "" {
		return errors.New("has both a Logger and a Format; set only one")
	}
	return nil
}

// On implements [keras.Callback].
func (c *SlogLogger) On(e *keras.Event) error {
	switch {
	case !e.Worker.IsChief():
	case e.Kind == keras.TrainBegin && e.Resumed:
		c.record(e, slog.LevelInfo, "training resumes", nil)
	case e.Kind == keras.TrainBegin:
		c.record(e, slog.LevelInfo, "training begins", nil)
	case e.Kind == keras.TrainAbort:
		c.record(e, slog.LevelWarn, "training is cut short", nil)
	case e.Kind == keras.TrainBatchEnd && c.LogFreq != EachEpoch && e.Step()%int64(c.LogFreq) == 0:
		return c.recordLogs(e, "step")
	case e.Kind == keras.EpochEnd:
		return c.recordLogs(e, "epoch")
	case e.Kind == keras.TrainEnd:
		return c.recordLogs(e, "training ends")
	}
	return nil
}

func (c *SlogLogger) recordLogs(e *keras.Event, message string) error {
	logs, err := e.Logs()
	if err == nil {
		c.record(e, slog.LevelInfo, message, logs)
	}
	return err
}

func (c *SlogLogger) record(e *keras.Event, level slog.Level, message string, logs keras.Logs) {
	var values []slog.Attr
	for _, name := range slices.Sorted(maps.Keys(logs)) {
		if value := logs[name]; math.IsNaN(value) || math.IsInf(value, 0) {
			values = append(values, slog.String(name, fmt.Sprint(value))) // JSON has no such numbers
		} else {
			values = append(values, slog.Float64(name, value))
		}
	}
	c.logger().LogAttrs(context.Background(), level, message, slog.Int("epoch", e.Epoch+1), slog.Int64("step", e.Step()), slog.GroupAttrs("logs", values...))
}

func (c *SlogLogger) logger() *slog.Logger {
	switch {
	case c.Logger != nil:
		return c.Logger
	case c.Format == "text":
		return slog.New(slog.NewTextHandler(os.Stderr, nil))
	case c.Format == "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, nil))
	}
	return slog.Default()
}
