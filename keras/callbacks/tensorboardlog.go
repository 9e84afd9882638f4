package callbacks

import "github.com/argali-ml/argali/internal/format/tfevents"

// eventLog is an event file that is opened when it is first needed.
type eventLog struct {
	logPlace
	folder string
	// preface, if set, writes what a new file starts with.
	preface func(*tfevents.File) error
	file    *tfevents.File
}

// logPlace is what a checkpoint keeps of an eventLog.
type logPlace struct {
	Mark tfevents.Mark
	// FromScratch is set if the log starts with the model's first step. It then supersedes those in its
	// folder, such as that of an attempt that was killed before its first checkpoint.
	FromScratch bool
}

func (l *eventLog) open() (err error) {
	if l.file != nil {
		return nil
	}
	if l.file, err = tfevents.Open(l.folder, l.Mark); err != nil {
		return err
	}
	isNew := l.Mark.Size == 0
	if isNew && l.FromScratch {
		err = l.file.WriteStart(0)
	}
	if isNew && err == nil && l.preface != nil {
		err = l.preface(l.file)
	}
	l.Mark = l.file.Mark()
	return err
}

func (l *eventLog) write(step int64, values ...tfevents.Value) error {
	if len(values) == 0 {
		return nil
	}
	if err := l.open(); err != nil {
		return err
	}
	err := l.file.Write(step, values...)
	l.Mark = l.file.Mark()
	return err
}

func (l *eventLog) sync() error {
	if l.file == nil {
		return nil
	}
	return l.file.Sync()
}

func (l *eventLog) close() error {
	file := l.file
	if l.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

func (l *eventLog) rewind(to logPlace) error {
	if err := l.close(); err != nil {
		return err
	}
	mark, err := tfevents.Rewind(l.folder, to.Mark)
	// A file that replaces a damaged one must not hide what is left of that.
	l.logPlace = logPlace{Mark: mark, FromScratch: to.FromScratch && mark.Name == to.Mark.Name}
	return err
}
