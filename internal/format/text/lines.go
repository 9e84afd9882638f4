package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// MaxLine is the most bytes that a line may have.
const MaxLine = 64 << 20

// The buffer starts small, since a folder may hold very many small files.
const firstBuffer, usualBuffer = 4 << 10, 64 << 10

// Lines reads lines that end in LF, CRLF or CR.
type Lines struct {
	source  io.Reader
	charset charset
	err     error // of the source, due once the buffer is used up
	number  int

	buffer []byte
	start  int
	// There is no LF from start up to lf, and no CR up to cr: no byte is searched twice.
	lf, cr  int
	afterCR bool
}

// Number returns the number of the last line read, counted from 1.
func (l *Lines) Number() int { return l.number }

// Next returns the next line in UTF-8 and without its end, or io.EOF. It is valid until the next call.
func (l *Lines) Next() ([]byte, error) {
	line, err := l.cut()
	if errors.Is(err, io.EOF) {
		return nil, io.EOF
	}
	l.number++
	if err == nil && !IsASCII(line) {
		line, err = l.decode(line)
	}
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", l.number, err)
	}
	return line, nil
}

func (l *Lines) cut() ([]byte, error) {
	for {
		if l.afterCR && l.start < len(l.buffer) {
			if l.afterCR = false; l.buffer[l.start] == '\n' {
				l.start++
			}
		}
		l.lf, l.cr = l.find('\n', l.lf), l.find('\r', l.cr)
		end := min(l.lf, l.cr)
		line := l.buffer[l.start:end]
		switch {
		case len(line) > MaxLine:
			return nil, fmt.Errorf("it is longer than the limit of %d MiB", MaxLine>>20)
		case end < len(l.buffer):
			l.start, l.afterCR = end+1, end == l.cr
			return line, nil
		case l.err == nil:
			l.fill()
		case errors.Is(l.err, io.EOF) && len(line) > 0:
			l.start = end
			return line, nil
		default:
			return nil, readError(l.err)
		}
	}
}

// find returns the position of the next c, which is not before from, or the end of the buffer.
func (l *Lines) find(c byte, from int) int {
	from = max(from, l.start)
	if from == len(l.buffer) {
		return from
	}
	if i := bytes.IndexByte(l.buffer[from:], c); i >= 0 {
		return from + i
	}
	return len(l.buffer)
}

// fill reads more bytes, after making room for them if there is none.
func (l *Lines) fill() {
	if len(l.buffer) == cap(l.buffer) {
		rest := l.buffer[l.start:]
		if cap(l.buffer) < usualBuffer || len(rest) > cap(l.buffer)/2 && cap(l.buffer) <= MaxLine {
			l.buffer = make([]byte, 0, min(max(2*cap(l.buffer), firstBuffer), MaxLine+usualBuffer))
		}
		l.buffer = append(l.buffer[:0], rest...)
		l.start, l.lf, l.cr = 0, l.lf-l.start, l.cr-l.start
	}
	var n int
	n, l.err = io.ReadAtLeast(l.source, l.buffer[len(l.buffer):cap(l.buffer)], 1)
	l.buffer = l.buffer[:len(l.buffer)+n]
}
