// Package tensorboard writes your own scalars, histograms, images and text for TensorBoard. What Fit
// has to show is written by callbacks.TensorBoard.
package tensorboard

import (
	"errors"
	"fmt"
	"image"
	"slices"
	"sync"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/format/tfevents"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
)

// Writer writes one event file. Each value is in the file when its method returns, and the methods may
// be called from several goroutines.
//
// A tag names a series, in which the step is the place. Tags that begin alike up to a "/" are shown together.
type Writer struct {
	mutex sync.Mutex
	file  *tfevents.File // nil once closed
}

// NewWriter starts a new event file in a folder, which it makes if need be. TensorBoard shows each folder
// as one run, and follows only its newest file, so give each open Writer a folder of its own.
func NewWriter(folder string) (*Writer, error) {
	if folder == "" {
		return nil, errors.New("tensorboard: a folder must be named; the working directory is \".\"")
	}
	file, err := tfevents.Open(folder, tfevents.NewMark())
	if err != nil {
		return nil, fmt.Errorf("tensorboard: %w", err)
	}
	return &Writer{file: file}, nil
}

// Scalar writes a number, which is stored as a float32.
func (w *Writer) Scalar(tag string, step int64, value float64) error {
	return w.write(tag, step, func() (tfevents.Value, error) { return tfevents.Scalar(tag, value), nil })
}

// Histogram writes how the values are spread over 30 buckets. It leaves out NaNs and infinities.
func (w *Writer) Histogram(tag string, step int64, values *engine.Array) error {
	return w.write(tag, step, func() (tfevents.Value, error) {
		if values == nil || values.DType() == engine.String {
			return nil, errors.New("a histogram needs an array of numbers")
		}
		return tfevents.Histogram(tag, (*prim.Array)(values)), nil
	})
}

// Images writes one picture or several, as PNG.
func (w *Writer) Images(tag string, step int64, pictures ...image.Image) error {
	return w.write(tag, step, func() (tfevents.Value, error) {
		if len(pictures) == 0 || slices.Contains(pictures, nil) {
			return nil, errors.New("at least one image is needed, and none may be nil")
		}
		return tfevents.Images(tag, pictures...)
	})
}

// Text writes Markdown.
func (w *Writer) Text(tag string, step int64, text string) error {
	return w.write(tag, step, func() (tfevents.Value, error) { return tfevents.Text(tag, text), nil })
}

func (w *Writer) write(tag string, step int64, encode func() (tfevents.Value, error)) error {
	err := guard.Run(func() error {
		if w == nil {
			return errors.New("the writer is nil")
		}
		if tag == "" {
			return errors.New("the tag is empty")
		}
		value, err := encode()
		if err != nil {
			return err
		}
		w.mutex.Lock()
		defer w.mutex.Unlock()
		if w.file == nil {
			return errors.New("the writer is closed, or was not made by NewWriter")
		}
		return w.file.Write(step, value)
	})
	if err != nil {
		return fmt.Errorf("tensorboard: %q at step %d: %w", tag, step, err)
	}
	return nil
}

// Close closes the file. A second call does nothing.
func (w *Writer) Close() error {
	if w == nil {
		return nil
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	file := w.file
	if w.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
