package callbacks

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/keras"
)

func init() { register(&CSVLogger{}) }

// CSVLogger writes a row of logs for each epoch. After a resume the file has each epoch once.
type CSVLogger struct {
	// Filename is "{output}/training.csv" by default.
	Filename  string
	Separator string `default:"','"`
	// Append keeps what the file has, and follows its header. Since others may write there too, a resume removes
	// no row, and repeats an epoch's only if its logs now differ.
	Append bool

	path  string
	state tableState
	// current is set once the file holds what state says.
	current bool
	silent  bool // on any worker but the chief
	// surplus is what a resume has found in the file after the run's own text, and whole keeps all of that file.
	surplus string
	whole   tableState
}

// tableState is enough to write the run's part of the file again, whatever a crash has left of it.
type tableState struct {
	// Start is the length of what the file had before this run.
	Start   int64    `json:"start"`
	Columns []string `json:"columns"`
	Text    string   `json:"text"`
}

const epochColumn = "epoch"

// survey finds the file, and what is kept of it.
func (c *CSVLogger) survey(output string) (path string, state tableState, err error) {
	path = locate(output, c.Filename, "training.csv")
	if _, err := c.comma(); err != nil || !c.Append {
		return path, state, err
	}
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && (!info.Mode().IsRegular() || info.Size() == 0) {
		return path, state, nil
	}
	kept, err := os.ReadFile(path)
	if err != nil {
		return path, state, err
	}
	reader := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(kept, []byte("\ufeff"))))
	reader.Comma, _ = c.comma()
	if state.Columns, err = reader.Read(); err != nil && !errors.Is(err, io.EOF) {
		return path, state, fmt.Errorf("cannot append to %s: %w", path, err)
	}
	if state.Start = int64(len(kept)); !bytes.HasSuffix(kept, []byte("\n")) {
		state.Text = "\r\n"
	}
	return path, state, nil
}

func (c *CSVLogger) comma() (rune, error) {
	separator := codec.Filled(c).Separator
	comma, size := utf8.DecodeRuneInString(separator)
	if size != len(separator) || strings.ContainsRune("\x00\"\r\n\uFFFD", comma) {
		return 0, fmt.Errorf("separator must be one character, and no quote or line break, not %q", separator)
	}
	return comma, nil
}

// Check implements [keras.Checker].
func (c *CSVLogger) Check(o *keras.Outline) error {
	if !o.Worker.IsChief() {
		return nil
	}
	path, state, err := c.survey(o.Options.Output)
	if err != nil {
		return err
	}
	for _, name := range slices.Concat([]string{epochColumn}, o.Logs) {
		if state.Columns != nil && !slices.Contains(state.Columns, name) {
			return fmt.Errorf("cannot append to %s: its first line has no column %q; choose another filename or separator", path, name)
		}
	}
	return atomicfile.CheckWritable(path)
}

// On implements [keras.Callback].
func (c *CSVLogger) On(e *keras.Event) (err error) {
	if c.silent = !e.Worker.IsChief(); c.silent {
		return nil
	}
	switch e.Kind {
	case keras.TrainBegin:
		c.current, c.surplus = false, ""
		if c.path, c.state, err = c.survey(e.Output); err == nil && !e.Resumed {
			err = c.write("")
		}
	case keras.EpochEnd:
		err = c.addRow(e)
	}
	if err != nil {
		return fmt.Errorf("CSVLogger: %w", err)
	}
	return nil
}

func (c *CSVLogger) addRow(e *keras.Event) error {
	logs, err := e.Logs()
	if err != nil {
		return err
	}
	text, err := c.row(e.Epoch, logs)
	if rest, written := strings.CutPrefix(c.surplus, text); err != nil || written {
		c.surplus, c.state.Text = rest, c.state.Text+text
		return err
	}
	if rest, begun := strings.CutPrefix(text, c.surplus); begun {
		c.state.Text, text = c.state.Text+c.surplus, rest
	} else { // the rows of another run
		c.state = tableState{Start: c.whole.Start, Columns: c.whole.Columns}
		if text, err = c.row(e.Epoch, logs); err != nil {
			return err
		}
		text = c.whole.Text + text
	}
	c.surplus = ""
	return c.write(text)
}

// row returns the text for an epoch, after the header if that is yet to come.
func (c *CSVLogger) row(epoch int, logs keras.Logs) (string, error) {
	var rows [][]string
	if c.state.Columns == nil {
		c.state.Columns = columnsFor(logs)
		rows = append(rows, c.state.Columns)
	}
	row := slices.Repeat([]string{"NA"}, len(c.state.Columns))
	for i, name := range c.state.Columns {
		if value, found := logs[name]; found {
			row[i] = pythonFloat(value)
		} else if name == epochColumn {
			row[i] = strconv.Itoa(epoch)
		}
	}
	var text strings.Builder
	writer := csv.NewWriter(&text)
	writer.Comma, _ = c.comma()
	writer.UseCRLF = true
	err := writer.WriteAll(append(rows, row))
	return text.String(), err
}

// columnsFor leaves room, as Keras does, for a validation that may come in a later epoch.
func columnsFor(logs keras.Logs) []string {
	names := slices.Sorted(maps.Keys(logs))
	columns := slices.Concat([]string{epochColumn}, names)
	if !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, validationPrefix) }) {
		for _, name := range names {
			columns = append(columns, validationPrefix+name)
		}
	}
	return columns
}

// write adds text to the file. The first call cuts the file back, and writes all of the run's text.
func (c *CSVLogger) write(text string) error {
	c.state.Text += text
	if !c.current {
		if err := os.MkdirAll(filepath.Dir(c.path), 0o777); err != nil {
			return err
		}
		if info, err := os.Stat(c.path); err == nil && info.Mode().IsRegular() && info.Size() > c.state.Start {
			if err := os.Truncate(c.path, c.state.Start); err != nil {
				return err
			}
		}
		c.current, text = true, c.state.Text
	}
	file, err := os.OpenFile(c.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// SaveState implements [keras.Resumable].
func (c *CSVLogger) SaveState() ([]byte, error) { return json.Marshal(c.state) }

// RestoreState implements [keras.Resumable].
func (c *CSVLogger) RestoreState(saved []byte) error {
	var state tableState
	if err := json.Unmarshal(saved, &state); err != nil || c.silent {
		return err
	}
	if c.Append {
		return c.rejoin(state)
	}
	c.state = state
	return c.write("")
}

// rejoin finds the run's own text in a file that is appended to. If that is not there, all of the file is kept.
func (c *CSVLogger) rejoin(saved tableState) (err error) {
	var kept []byte
	if c.state.Start > 0 {
		if kept, err = os.ReadFile(c.path); err != nil {
			return err
		}
	}
	if saved.Start >= 0 && saved.Start <= int64(len(kept)) {
		own := string(kept[saved.Start:])
		if surplus, complete := strings.CutPrefix(own, saved.Text); complete {
			c.whole, c.state, c.surplus, c.current = c.state, saved, surplus, len(kept) > 0
		} else if strings.HasPrefix(saved.Text, own) {
			c.state = saved
		}
	}
	return c.write("")
}
