package tfrecord

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

func fileOf(records ...[]byte) (file []byte) {
	for _, record := range records {
		file, _ = Append(file, record)
	}
	return file
}

func readAll(file []byte) (records [][]byte, err error) {
	r, err := NewReader(bytes.NewReader(file))
	for err == nil && len(records) < 1000 {
		var record []byte
		if record, err = r.Next(); err == nil {
			records = append(records, bytes.Clone(record))
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return records, err
}

func TestRecordsOfAnyLengthComeBack(t *testing.T) {
	// Two of the lengths begin as gzip and zlib do.
	for _, length := range []int{0, 1, 0x8b1f, 0x9c78, bufferSize - checksumSize, bufferSize, 3 * bufferSize} {
		want := [][]byte{bytes.Repeat([]byte{7}, length), []byte("next")}
		if got, err := readAll(fileOf(want...)); err != nil || !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("length %d: got %d records, error %v", length, len(got), err)
		}
	}
}

func TestEveryChangedBitAndEveryCutIsAnError(t *testing.T) {
	file := fileOf([]byte("one"), []byte("two"))
	for bit := range 8 * len(file) {
		changed := bytes.Clone(file)
		changed[bit/8] ^= 1 << (bit % 8)
		if _, err := readAll(changed); err == nil {
			t.Errorf("bit %d went unnoticed", bit)
		}
	}
	for end := range file {
		if _, err := readAll(file[:end]); errors.Is(err, io.ErrUnexpectedEOF) == (end%(len(file)/2) == 0) {
			t.Errorf("a cut at %d gives error %v", end, err)
		}
	}
}

func TestALongRecordIsRefusedByItsHeader(t *testing.T) {
	header := binary.LittleEndian.AppendUint64(nil, MaxRecord+1)
	if _, err := readAll(binary.LittleEndian.AppendUint32(header, Checksum(header))); !strings.Contains(fmt.Sprint(err), "limit of 256 MiB") {
		t.Errorf("got error %v", err)
	}
}

// recoded returns the features of a message in words, and as a Builder writes them.
func recoded(example []byte) (words string, written []byte, err error) {
	var b Builder
	var v Values
	features, err := Parse(nil, example)
	for i := 0; i < len(features) && err == nil; i++ {
		err = v.Decode(&features[i])
		words += fmt.Sprintf("%s %v %q %x %v;", features[i].Name, v.Kind, v.Bytes, v.Floats, v.Ints)
		b.Add(string(features[i].Name), &v)
	}
	return words, b.Finish(), err
}

func exampleOf(kind Kind, list string) []byte {
	// The value comes before the key, which is as valid.
	entry := appendPart(appendPart(nil, valueField, appendPart(nil, protowire.Number(kind), []byte(list))), keyField, []byte("a"))
	return appendPart(nil, onlyField, appendPart(nil, onlyField, entry))
}

var spellings = []struct {
	example []byte
	want    string
}{
	{exampleOf(Ints, "\x08\x01\x0a\x03\xac\x02\x03\x08\x04"), "a int64_list []  [1 300 3 4];"},
	{exampleOf(Floats, "\x0d\x00\x00\x80\x3f\x0a\x04\x00\x00\x00\x40"), "a float_list [] 0000803f00000040 [];"},
	{exampleOf(Bytes, "\x0a\x00\x0a\x01b"), `a bytes_list ["" "b"]  [];`},
	{exampleOf(Floats, "\x0a\x03abc"), "not a tf.train.Example"},
	{exampleOf(Ints, "\x0a\x01\x80"), "not a tf.train.Example"},
	{[]byte("\x0a\x00\x12\x00"), "SequenceExample"},
	{[]byte("some text"), "not a tf.train.Example"},
}

func TestListsPackedOrNot(t *testing.T) {
	for _, s := range spellings {
		if words, _, err := recoded(s.example); err == nil && words != s.want || err != nil && !strings.Contains(err.Error(), s.want) {
			t.Errorf("%q: got %s, error %v, want %s", s.example, words, err, s.want)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add(fileOf([]byte("one"), nil))
	f.Add([]byte("\x78\x9c\x03\x00\x00\x00\x00\x01"))
	f.Fuzz(func(t *testing.T, file []byte) {
		records, _ := readAll(file)
		if len(file) >= headerSize && checked(file[:headerSize]) && !bytes.HasPrefix(file, fileOf(records...)) {
			t.Errorf("the records %q are not those of the file", records)
		}
	})
}

func FuzzExample(f *testing.F) {
	for _, s := range spellings {
		f.Add(s.example)
	}
	f.Fuzz(func(t *testing.T, example []byte) {
		want, written, err := recoded(example)
		if err != nil {
			return
		}
		if got, _, err := recoded(written); err != nil || got != want {
			t.Errorf("got %s, error %v, want %s", got, err, want)
		}
	})
}
