package zipfile

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"io"
	"strconv"
	"strings"
	"testing"
)

var testLimit = Limit{Ratio: 4, Floor: 4096}

// build returns an archive whose members have 8 bytes each, and state whatever the headers say.
func build(tb testing.TB, headers ...zip.FileHeader) []byte {
	tb.Helper()
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for _, h := range headers {
		w, err := archive.CreateRaw(&h)
		if err == nil {
			_, err = w.Write(make([]byte, 8))
		}
		if err != nil {
			tb.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		tb.Fatal(err)
	}
	return file.Bytes()
}

func member(name string, method uint16, packed, unpacked uint64) zip.FileHeader {
	return zip.FileHeader{Name: name, Method: method, CompressedSize64: packed, UncompressedSize64: unpacked}
}

func stored(name string) zip.FileHeader { return member(name, zip.Store, 8, 8) }

func open(file []byte) (*zip.Reader, error) {
	return Open(bytes.NewReader(file), int64(len(file)), testLimit)
}

func TestOpen(t *testing.T) {
	if _, err := open(build(t, stored("a..b"), stored("a/b:0"), stored("x:0"), member("c", zip.Deflate, 8, 4072))); err != nil {
		t.Error(err)
	}
	twins := build(t, stored("a"), stored("b"))
	const offsetField = 42
	binary.LittleEndian.PutUint32(twins[bytes.LastIndex(twins, []byte("PK\x01\x02"))+offsetField:], 0)
	crowd := make([]zip.FileHeader, maxMembers+1)
	for i := range crowd {
		crowd[i] = stored(strconv.Itoa(i))
	}
	for want, file := range map[string][]byte{
		"truncated":                    twins[:50],
		`"a" and "b" overlap`:          twins,
		`"c" and "d" overlap`:          build(t, member("c", zip.Store, 44, 44), stored("d")),
		"has 65537 members":            build(t, crowd...),
		`two members named "a"`:        build(t, stored("a"), stored("a")),
		`out of the archive, "a/../..`: build(t, stored("a/../../b")),
		`out of the archive, "..\\b"`:  build(t, stored(`..\b`)),
		`out of the archive, "/b"`:     build(t, stored("/b")),
		`out of the archive, "C:/b"`:   build(t, stored("C:/b")),
		"reaches beyond":               build(t, member("a", zip.Store, 1<<63, 1<<63)),
		"cannot unpack to 9":           build(t, member("a", zip.Store, 8, 9)),
		"cannot unpack to 10000":       build(t, member("a", zip.Deflate, 8, 10000)),
		`"b" asks for 3000`:            build(t, member("a", zip.Deflate, 8, 3000), member("b", zip.Deflate, 8, 3000)),
	} {
		if _, err := open(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(build(f, stored("a"), member("b/c", zip.Deflate, 8, 100)))
	f.Fuzz(func(t *testing.T, file []byte) {
		archive, err := open(file)
		if err != nil {
			return
		}
		var total int64
		for _, member := range archive.File {
			if r, err := member.Open(); err == nil {
				n, _ := io.Copy(io.Discard, r)
				total += n
			}
		}
		if uint64(total) > testLimit.For(int64(len(file))) {
			t.Fatalf("%d bytes unpacked to %d", len(file), total)
		}
	})
}
