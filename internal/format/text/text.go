// Package text reads the lines of text files as people save them: gzipped or not, in any common
// encoding, and with any line ends.
package text

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A charset is what is known of the encoding of the bytes that lines are cut from.
type charset int

const (
	// undecided lasts until the first line that is not ASCII.
	undecided charset = iota
	unicode8
	windows1252
	// converted bytes come from a decoder, which marks what it could not read.
	converted
)

// NewLines returns the lines of r. A byte-order mark decides the encoding, else the given name does,
// else the text is UTF-8, or Windows-1252 if its first line that is not ASCII is not UTF-8.
func NewLines(r io.Reader, encodingName string) (*Lines, error) {
	var stated encoding.Encoding
	if encodingName != "" {
		var err error
		if stated, err = htmlindex.Get(encodingName); err != nil || stated == encoding.Replacement {
			return nil, fmt.Errorf("the encoding %q is unknown; some are utf-8, utf-16le, windows-1252, latin1 and shift_jis", encodingName)
		}
	}
	in := bufio.NewReader(r)
	if startsWith(in, "\x1f\x8b") {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, fmt.Errorf("its gzip header is damaged: %w", err)
		}
		in = bufio.NewReader(unzipped)
	}
	// Peek reports a failure only once.
	if _, err := in.Peek(4); err != nil && !errors.Is(err, io.EOF) {
		return nil, readError(err)
	}
	lines := &Lines{source: in}
	switch {
	case startsWith(in, "PK\x03\x04"), startsWith(in, "\xd0\xcf\x11\xe0"):
		return nil, errors.New("it is a workbook or a zip archive, not text; save the sheet as CSV, or unpack the archive")
	case startsWith(in, "\xef\xbb\xbf"):
		_, _ = in.Discard(3)
		lines.charset = unicode8
	case startsWith(in, "\xff\xfe"), startsWith(in, "\xfe\xff"):
		lines.source, lines.charset = transform.NewReader(in, unicode.BOMOverride(transform.Nop)), converted
	case stated == unicode.UTF8:
		lines.charset = unicode8
	case stated != nil:
		lines.source, lines.charset = stated.NewDecoder().Reader(in), converted
	}
	return lines, nil
}

func startsWith(in *bufio.Reader, magic string) bool {
	head, _ := in.Peek(len(magic))
	return string(head) == magic
}

func readError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the file is cut short: %w", err)
	}
	return err
}

// IsASCII reports whether all bytes are from 1 to 127.
func IsASCII(b []byte) bool {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	var seen uint64
	for ; len(b) >= 8; b = b[8:] {
		word := binary.LittleEndian.Uint64(b)
		seen |= word | (word - ones)
	}
	for _, c := range b {
		seen |= uint64(c | (c - 1))
	}
	return seen&highBits == 0
}

// decode returns a line that is not ASCII as UTF-8.
func (l *Lines) decode(line []byte) ([]byte, error) {
	if bytes.IndexByte(line, 0) >= 0 {
		return nil, errors.New("it holds a NUL byte, which text does not; UTF-16 with no byte-order mark needs the option encoding: utf-16le")
	}
	valid := utf8.Valid(line)
	if l.charset == undecided {
		if l.charset = windows1252; valid {
			l.charset = unicode8
		}
	}
	switch {
	case l.charset == unicode8 && !valid:
		return nil, errors.New("it is not valid UTF-8; if the whole file is in another encoding, name that in the option encoding")
	case l.charset == windows1252 && valid:
		return nil, errors.New("it is UTF-8, but an earlier line is not; if the whole file is in one encoding, name that in the option encoding")
	case l.charset == windows1252:
		decoded, err := charmap.Windows1252.NewDecoder().Bytes(line)
		if err != nil || !looksWestern(line) || bytes.ContainsRune(decoded, utf8.RuneError) {
			return nil, errors.New("it is neither UTF-8 nor Western text in Windows-1252; name the file's encoding, such as windows-1251 or shift_jis, in the option encoding")
		}
		return decoded, nil
	case l.charset == converted && bytes.ContainsRune(line, utf8.RuneError):
		return nil, errors.New("it holds a character that is damaged, or is not in the encoding that the option encoding names")
	}
	return line, nil
}

// looksWestern tells accents, which stand among ASCII letters, from the words of other scripts.
func looksWestern(line []byte) bool {
	run := 0
	for _, c := range line {
		if run++; c < utf8.RuneSelf {
			run = 0
		}
		if run == 4 {
			return false
		}
	}
	return true
}
