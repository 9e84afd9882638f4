package datasets

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
)

func packed(t *testing.T, files fstest.MapFS) []byte {
	t.Helper()
	var file bytes.Buffer
	w := tar.NewWriter(&file)
	if err := w.AddFS(files); err != nil {
		t.Fatal(err)
	}
	_ = w.Close()
	return gzipped(file.Bytes())
}

// servedArchive returns a with a local server in place of its own, and with the checksum of content.
func servedArchive(t *testing.T, a archive, content []byte) archive {
	t.Helper()
	local, _ := served(t, func(w http.ResponseWriter, _ *http.Request, _ []byte) { _, _ = w.Write(content) })
	a.url, a.files = local.url, []remoteFile{{a.files[0].name, fmt.Sprintf("%x", sha256.Sum256(content))}}
	return a
}

func tinyCIFAR() fstest.MapFS {
	files := fstest.MapFS{"cifar-10-batches-bin/batches.meta.txt": {}}
	for i, name := range []string{"test_batch", "data_batch_1", "data_batch_2", "data_batch_3", "data_batch_4", "data_batch_5"} {
		record := make([]byte, 3073)
		record[0], record[2], record[1025], record[2049] = byte(i), 7, 8, 9 // red of the second pixel; green and blue of the first
		files["cifar-10-batches-bin/"+name+".bin"] = &fstest.MapFile{Data: record}
	}
	return files
}

func tinyIMDB() fstest.MapFS {
	files := fstest.MapFS{}
	for _, name := range []string{"train/pos/0_9", "train/pos/1_7", "train/neg/0_3", "train/unsup/0_0", "train/urls_pos", "test/neg/0_2", "test/pos/0_8"} {
		files["aclImdb/"+name+".txt"] = &fstest.MapFile{Data: []byte(filepath.Base(name))}
	}
	return files
}

type archiveLoader func(context.Context, archive, Options) (train, test data.Dataset[data.Example], err error)

func (load archiveLoader) outcome(t *testing.T, a archive, options Options) (got string) {
	t.Helper()
	train, test, err := load(t.Context(), a, options)
	if err != nil {
		return err.Error()
	}
	for _, part := range []data.Dataset[data.Example]{train, test} {
		all, _ := data.Collect(t.Context(), part.Batch(8))
		labels, _ := engine.Values[int32](all.Get("y"))
		if pixels, err := engine.Values[uint8](all.Get("x")); err == nil {
			got += fmt.Sprintf("%v %d %d", all.Get("x"), pixels[:4], labels)
			continue
		}
		texts, _ := engine.Values[string](all.Get("x"))
		got += fmt.Sprint(texts, labels)
	}
	return got
}

func TestArchives(t *testing.T) {
	for _, c := range []struct {
		archive                     archive
		load                        archiveLoader
		files                       fstest.MapFS
		want, needed, wantIfLacking string
	}{
		{cifar10, loadCIFAR, tinyCIFAR(), "uint8(5, 32, 32, 3) [0 8 9 7] [1 2 3 4 5]uint8(1, 32, 32, 3) [0 8 9 7] [0]",
			"cifar-10-batches-bin/data_batch_3.bin", "data_batch_3.bin is missing"},
		{imdb, loadIMDB, tinyIMDB(), "[0_3 0_9 1_7] [0 1 1][0_2 0_8] [0 1]", "aclImdb/test/neg/0_2.txt", "no reviews in test/neg"},
	} {
		content := packed(t, c.files)
		a := servedArchive(t, c.archive, content)
		expect := func(options Options, want string) {
			t.Helper()
			if got := c.load.outcome(t, a, options); !strings.Contains(got, want) {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		expect(Options{}, c.want)
		a.files[0].sha256 = "another"
		expect(Options{}, "SHA-256 must be another")

		named := Options{Dir: t.TempDir()}
		expect(named, "has neither "+a.files[0].name)
		if err := os.CopyFS(named.Dir, c.files); err != nil {
			t.Fatal(err)
		}
		expect(named, c.want)
		write(t, named.Dir, a.files[0].name, content[:len(content)-3])
		expect(named, "the archive is damaged")
		delete(c.files, c.needed)
		write(t, named.Dir, a.files[0].name, packed(t, c.files))
		expect(named, c.wantIfLacking)
	}
}
