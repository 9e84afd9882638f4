package data

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"gorgonia.org/tensor"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/format/npy"
)

// sequential is a file system whose files can only be read from start to end, as in a cloud bucket.
type sequential struct{ fs.FS }

func (s sequential) Open(name string) (fs.File, error) {
	file, err := s.FS.Open(name)
	return struct{ fs.File }{file}, err
}

func npyFile(t *testing.T, a *engine.Array) *fstest.MapFile {
	t.Helper()
	var file bytes.Buffer
	if err := npy.Write(&file, raw(a)); err != nil {
		t.Fatal(err)
	}
	return &fstest.MapFile{Data: file.Bytes()}
}

func TestSources(t *testing.T) {
	x, y := array([]uint8{1, 2, 3, 4}, 2, 2), array([]uint8{7, 8}, 2)
	dir := t.TempDir()
	if err := WriteNPZ(filepath.Join(dir, "a.npz"), Column{Name: "x", Values: x}, Column{Name: "y", Values: y}); err != nil {
		t.Fatal(err)
	}
	files := FileOptions{FS: fstest.MapFS{
		"x.npy": npyFile(t, x), "y.npy": npyFile(t, y), "long.npy": npyFile(t, array([]uint8{1, 2, 3}, 3)),
		"x.idx": {Data: []byte{0, 0, 8, 2, 0, 0, 0, 2, 0, 0, 0, 2, 1, 2, 3, 4}},
		"y.idx": {Data: []byte{0, 0, 8, 1, 0, 0, 0, 2, 7, 8}},
	}}
	const inputs = "x uint8(2, 2) 1 2 3 4"
	const both = inputs + "\ny uint8(2,) 7 8 (target)"
	dense := tensor.New(tensor.WithShape(2, 2), tensor.WithBacking([]uint8{1, 2, 3, 4}))
	for _, c := range []struct {
		d    Dataset[Example]
		want string
	}{
		{NPZ(filepath.Join(dir, "a.npz"), FileOptions{}), both},
		{NPZ("a.npz", FileOptions{FS: sequential{os.DirFS(dir)}}), both},
		{NPY("x.npy", "y.npy", files), both},
		{NPY("x.npy", "", files), inputs},
		{IDX("x.idx", "y.idx", files), both},
		{FromTensors(dense, tensor.New(tensor.WithBacking([]uint8{7, 8}))), both},
		{FromTensors(dense, nil), inputs},
		{NPY("x.npy", "long.npy", files), `x.npy and long.npy: column "y" has 3 rows, but "x" has 2`},
		{NPY("x.npy", "y.idx", files), "y.idx: it is not a .npy file"},
		{IDX("x.npy", "", files), "x.npy: it is not an IDX file"},
		{NPZ("x.npy", files), "x.npy: it is a .npy file, not an .npz archive"},
		{NPZ("none.npz", files), "none.npz: file does not exist"},
		{NPZ(dir, FileOptions{}), dir + ": it is a folder, not a file"},
		{NPZ("", files), "data: the path of a file is empty"},
	} {
		if got := show(t, c.d.Batch(2)); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	if err := NPZ(filepath.Join(dir, "none.npz"), FileOptions{}).Err(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v is not fs.ErrNotExist", err)
	}
}

func TestAFailedWriteKeepsTheEarlierFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.npz")
	good := Column{Name: "a", Values: array([]int32{5}, 1)}
	if err := WriteNPZ(path, good); err != nil {
		t.Fatal(err)
	}
	wantError(t, WriteNPZ(path, good, good), "two columns")
	wantError(t, WriteNPZ(path, good, Column{Name: "b", Values: array([]string{"\x00"}, 1)}), "zero byte")
	if got := show(t, NPZ(path, FileOptions{}).Batch(1)); got != "a int32(1,) 5" {
		t.Error(got)
	}
}
