package adapt

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/token"
	"github.com/argali-ml/argali/internal/wiring"
)

// The files that a vocabulary is kept in. Keras's has a token a line, and so cannot hold all tokens. Then ours
// has them as Go string literals, and Keras finds them in the config.
const (
	PlainFile  = "vocabulary.txt"
	QuotedFile = "vocabulary.quoted.txt"
)

// lineBreaks are where Python's splitlines cuts.
const lineBreaks = "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029"

func spelled[T token.Token](tokens []T) []string {
	lines := make([]string, len(tokens))
	for i, t := range tokens {
		lines[i] = token.Text(t)
	}
	return lines
}

func isUTF8(lines []string) bool {
	return !slices.ContainsFunc(lines, func(s string) bool { return !utf8.ValidString(s) })
}

// fitsPlainFile reports whether Keras would read the lines back as they are.
func fitsPlainFile(lines []string) bool {
	return isUTF8(lines) && lines[len(lines)-1] != "" && !slices.ContainsFunc(lines, func(s string) bool { return strings.ContainsAny(s, lineBreaks) })
}

func splitLines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, "\n")
}

func parseLines[T token.Token](lines []string) ([]T, error) {
	if tokens, ok := any(lines).([]T); ok {
		return tokens, nil
	}
	numbers := make([]int64, len(lines))
	for i, line := range lines {
		var err error
		if numbers[i], err = strconv.ParseInt(strings.TrimSpace(line), 10, 64); err != nil {
			return nil, fmt.Errorf("line %d: %.40q is not a whole number", i+1, line)
		}
	}
	return any(numbers).([]T), nil
}

// places says where the known tokens are saved. A file that they were read from may be gone, and is never named.
func (v Vocabulary[T]) places() (lines []string, inConfig bool, asset string) {
	lines = spelled(slices.Concat(v.specials(), v.tokens))
	switch {
	case !isUTF8(lines):
		return lines, false, QuotedFile
	case v.given() && v.VocabularyFile == "":
		return lines, true, ""
	case !fitsPlainFile(lines):
		return lines, true, QuotedFile
	}
	return lines, false, PlainFile
}

// Describe brings the config of the layer up to date with what it has learned.
func (v Vocabulary[T]) Describe(config *codec.Value) (err error) {
	if !v.built && v.given() {
		return nil
	}
	config.Delete("vocabulary_file")
	if v.tokens == nil {
		if v.promised > 0 {
			config.Set("vocabulary_size", codec.Int(v.promised))
		}
		return nil
	}
	lines, inConfig, asset := v.places()
	config.Set("vocabulary_size", codec.Int(len(lines)))
	if asset == "" {
		return nil
	}
	var tokens, idf codec.Value
	if inConfig {
		tokens, err = codec.FromAny(lines)
	}
	if inConfig && err == nil && v.idf != nil {
		idf, err = codec.FromAny(v.idf)
	}
	config.Set("vocabulary", tokens)
	config.Set("idf_weights", idf)
	return err
}

// Folders implements [wiring.Keeper].
func (v Vocabulary[T]) Folders() []string { return slices.Compact([]string{"", v.Inner}) }

// Save implements [wiring.Keeper].
func (v Vocabulary[T]) Save() wiring.Kept {
	if v.tokens == nil {
		return wiring.Kept{}
	}
	lines, inConfig, asset := v.places()
	kept := wiring.Kept{IDF: v.idf}
	if inConfig && v.idf != nil {
		// Keras has padded the weights of a config by the time that it reads these.
		kept.IDF = v.IDF()
	}
	if asset == QuotedFile {
		for i, line := range lines {
			lines[i] = strconv.Quote(line)
		}
	}
	if asset != "" {
		kept.Files = map[string][]byte{asset: []byte(strings.Join(lines, "\n"))}
	}
	return kept
}

// Restore implements [wiring.Keeper].
func (v Vocabulary[T]) Restore(kept wiring.Kept) (commit func(), err error) {
	lines, found, err := linesOf(kept.Files)
	specials, tokens := v.specialCount(), v.tokens
	switch {
	case err != nil:
		return nil, err
	case !found && tokens == nil && (v.promised > specials || kept.IDF != nil):
		return nil, errors.New("the file has no vocabulary for it")
	case !found && tokens == nil, found && len(lines) <= specials && v.promised <= specials:
		// Keras saves a layer that was never adapted.
		return func() {}, nil
	case found && v.promised > 0 && len(lines) != v.promised:
		return nil, fmt.Errorf("its vocabulary has %d lines for %d ids; it is damaged, or Keras has saved a token with a line break in it", len(lines), v.promised)
	case found:
		if tokens, err = parseLines[T](lines[specials:]); err != nil {
			return nil, err
		}
	}
	idf := kept.IDF
	if len(idf) == v.width && v.PadToMaxTokens {
		idf = idf[:min(len(idf), specials+len(tokens))]
	}
	if idf != nil && v.OutputMode != TFIDF {
		return nil, fmt.Errorf("the file has idf_weights, but the output mode is %s", v.OutputMode)
	}
	return func() { v.tokens, v.idf, v.learned, v.promised = tokens, idf, v.learned || found, 0 }, v.vet(tokens, idf)
}

func linesOf(files map[string][]byte) (lines []string, found bool, err error) {
	if contents, ok := files[QuotedFile]; ok {
		lines = splitLines(string(contents))
		for i, line := range lines {
			if lines[i], err = strconv.Unquote(line); err != nil {
				return nil, true, fmt.Errorf("line %d of its %s is damaged", i+1, QuotedFile)
			}
		}
		return lines, true, nil
	}
	contents, found := files[PlainFile]
	text := string(contents)
	if strings.Count(text, "\r\n") == strings.Count(text, "\n") {
		text = strings.ReplaceAll(text, "\r\n", "\n") // Keras on Windows
	}
	return splitLines(text), found, nil
}
