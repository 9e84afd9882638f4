// Package tfevents writes the event files that TensorBoard reads: records of Event messages.
package tfevents

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/argali-ml/argali/internal/format/tfproto"
	"github.com/argali-ml/argali/internal/format/tfrecord"
)

// The fields of Event, Summary and SessionLog.
const (
	eventTime       = 1
	eventStep       = 2
	eventVersion    = 3
	eventGraph      = 4
	eventSummary    = 5
	eventSessionLog = 7

	summaryValue = 1

	sessionStatus = 1
	statusStart   = 1
)

const prefix = "events.out.tfevents."

// Mark is a place in an event file of some folder.
type Mark struct {
	Name string
	Size int64
}

var filesNamed atomic.Int64

// NewMark returns the start of a file that does not exist yet. Its name sorts after all earlier ones,
// which is the order in which TensorBoard reads them.
func NewMark() Mark {
	now := time.Now()
	return Mark{Name: fmt.Sprintf("%s%010d.%09d.%d.%06d.v2", prefix, now.Unix(), now.Nanosecond(), os.Getpid(), filesNamed.Add(1))}
}

// Rewind drops what was written after a mark, and returns the mark to go on from. That is a new one
// if the file no longer reaches so far.
func Rewind(folder string, mark Mark) (Mark, error) {
	if !strings.HasPrefix(mark.Name, prefix) || filepath.Base(mark.Name) != mark.Name || mark.Size < 0 {
		return mark, fmt.Errorf("byte %d of %q is no place in an event file", mark.Size, mark.Name)
	}
	path := filepath.Join(folder, mark.Name)
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return Mark{Name: mark.Name}, nil
	case err != nil:
		return mark, err
	case info.Size() < mark.Size:
		return NewMark(), nil
	}
	return mark, os.Truncate(path, mark.Size)
}

// File is an open event file. Each event is handed to the system at once, so there is nothing to flush.
type File struct {
	file *os.File
	mark Mark
}

// Open writes on from a mark that NewMark, Rewind or [File.Mark] gave. It makes the folder if need be.
func Open(folder string, mark Mark) (*File, error) {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(folder, mark.Name), os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	f := &File{file, mark}
	if mark.Size == 0 {
		if err := f.write(event(0).Text(eventVersion, "brain.Event:2")); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return f, nil
}

func event(step int64) tfproto.Message {
	return tfproto.Message{}.Double(eventTime, float64(time.Now().UnixMicro())/1e6).Int(eventStep, step)
}

func (f *File) write(event tfproto.Message) error {
	record, err := tfrecord.Append(nil, event)
	if err != nil {
		return fmt.Errorf("an event for %s: %w", f.file.Name(), err)
	}
	if _, err := f.file.WriteAt(record, f.mark.Size); err != nil {
		_ = f.file.Truncate(f.mark.Size) // half a record would hide all later ones
		return err
	}
	f.mark.Size += int64(len(record))
	return nil
}

// Write writes values that belong to one step.
func (f *File) Write(step int64, values ...Value) error {
	var summary tfproto.Message
	for _, v := range values {
		summary = summary.Bytes(summaryValue, v)
	}
	return f.write(event(step).Bytes(eventSummary, summary))
}

// WriteGraph writes the graph of the run.
func (f *File) WriteGraph(nodes []tfproto.Node) error {
	return f.write(event(0).Bytes(eventGraph, tfproto.Graph(nodes)))
}

// WriteStart tells TensorBoard to forget what earlier runs in the folder wrote for this step and later ones.
func (f *File) WriteStart(step int64) error {
	return f.write(event(step).Bytes(eventSessionLog, tfproto.Message{}.Int(sessionStatus, statusStart)))
}

// Mark returns the end of the file.
func (f *File) Mark() Mark { return f.mark }

// Sync makes the events outlast a power cut.
func (f *File) Sync() error { return f.file.Sync() }

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }
