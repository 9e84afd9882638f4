package serve

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

// maxNesting is the deepest that a value which is passed over may be.
const maxNesting = 64

// scanner reads JSON with NaN and Infinity in it, which encoding/json refuses. Its errors give the place
// of a fault, and never the text there.
type scanner struct {
	text []byte
	at   int
}

// peek passes white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

// take passes c, if that comes next.
func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

// word passes a literal, if that comes next. White space must have been passed.
func (s *scanner) word(w string) bool {
	rest := s.text[s.at:]
	if len(rest) < len(w) || string(rest[:len(w)]) != w {
		return false
	}
	s.at += len(w)
	return true
}

func (s *scanner) expected(what string) error {
	if s.at >= len(s.text) {
		return invalidf("JSON Parse error: expected %s, but the text ends at offset %d", what, s.at)
	}
	return invalidf("JSON Parse error: expected %s at offset %d", what, s.at)
}

// more passes what follows an item of a list or an object, and reports whether another comes.
func (s *scanner) more(closer byte) (bool, error) {
	switch s.peek() {
	case ',':
		s.at++
		return true, nil
	case closer:
		s.at++
		return false, nil
	}
	return false, s.expected("',' or '" + string(closer) + "'")
}

// object calls member for each key, to read its value.
func (s *scanner) object(member func(key []byte) error) error {
	if !s.take('{') {
		return s.expected("an object")
	}
	for more := !s.take('}'); more; {
		key, err := s.string()
		if err != nil {
			return err
		}
		if !s.take(':') {
			return s.expected("':'")
		}
		if err = member(key); err != nil {
			return err
		}
		if more, err = s.more('}'); err != nil {
			return err
		}
	}
	return nil
}

// string returns the contents of a string, which may be a part of the text.
func (s *scanner) string() ([]byte, error) {
	if s.peek() != '"' {
		return nil, s.expected("a string in double quotes")
	}
	end, plain := s.at+1, true
	for ; end < len(s.text) && s.text[end] != '"'; end++ {
		if c := s.text[end]; c == '\\' {
			end, plain = end+1, false
		} else if c < ' ' {
			plain = false
		}
	}
	if end >= len(s.text) {
		s.at = len(s.text)
		return nil, s.expected(`'"'`)
	}
	contents := s.text[s.at+1 : end]
	if !utf8.Valid(contents) {
		return nil, s.expected(`a string in UTF-8, or else {"b64": "..."},`)
	}
	if !plain {
		var unescaped string
		if json.Unmarshal(s.text[s.at:end+1], &unescaped) != nil {
			return nil, s.expected("a string with valid escapes and no control characters")
		}
		contents = []byte(unescaped)
	}
	s.at = end + 1
	return contents, nil
}

// skip passes a value that lies in so many lists and objects.
func (s *scanner) skip(depth int) (err error) {
	if depth > maxNesting {
		return invalidf("JSON Parse error: values nest more than %d deep at offset %d", maxNesting, s.at)
	}
	switch s.peek() {
	case '{':
		return s.object(func([]byte) error { return s.skip(depth + 1) })
	case '[':
		s.at++
		for more := !s.take(']'); more && err == nil; {
			if err = s.skip(depth + 1); err == nil {
				more, err = s.more(']')
			}
		}
		return err
	case '"':
		_, err = s.string()
		return err
	}
	if _, ok := s.decimal(); ok || s.word("true") || s.word("false") || s.word("null") {
		return nil
	}
	if _, ok := s.nonFinite(); ok {
		return nil
	}
	return s.expected("a value")
}

// skipMark passes the byte order mark that Windows programs put before UTF-8.
func (s *scanner) skipMark() {
	s.at = len(s.text) - len(bytes.TrimPrefix(s.text, []byte("\xef\xbb\xbf")))
}
