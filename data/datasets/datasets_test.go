package datasets

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
)

func TestDigitsAreThoseOfScikitLearn(t *testing.T) {
	// Of load_digits().images and then .target, as bytes.
	const want = "87ff0c9e40dc7e2c0e34e7257799c2e3f3aec1a016363bb11cad869ec428a826"
	all, err := data.Collect(t.Context(), Digits().Batch(100))
	if err != nil || fmt.Sprint(all.Get("x"), all.Get("y")) != "uint8(1797, 8, 8, 1) int32(1797,)" {
		t.Fatalf("got %v, error %v", all, err)
	}
	content, _ := engine.Values[uint8](all.Get("x"))
	labels, _ := engine.Values[int32](all.Get("y"))
	for _, label := range labels {
		content = append(content, uint8(label))
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(content)); got != want {
		t.Errorf("the SHA-256 is %s", got)
	}
}

// tinyFiles returns IDX files of two training rows, labelled 3 and 4, and one test row, labelled 5.
func tinyFiles() map[string][]byte {
	pictures := func(n byte) []byte {
		return append([]byte{0, 0, 8, 3, 0, 0, 0, n, 0, 0, 0, 28, 0, 0, 0, 28}, make([]byte, int(n)*28*28)...)
	}
	return map[string][]byte{
		idxNames[0]: pictures(2), idxNames[1]: {0, 0, 8, 1, 0, 0, 0, 2, 3, 4},
		idxNames[2]: pictures(1), idxNames[3]: {0, 0, 8, 1, 0, 0, 0, 1, 5},
	}
}

func gzipped(content []byte) []byte {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, _ = w.Write(content)
	_ = w.Close()
	return file.Bytes()
}

type loader func(context.Context, Options) (train, test data.Dataset[data.Example], err error)

func checkTiny(t *testing.T, load loader, options Options) {
	t.Helper()
	train, test, err := load(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	got := ""
	for _, part := range []data.Dataset[data.Example]{train, test} {
		all, _ := data.Collect(t.Context(), part.Batch(8))
		labels, _ := engine.Values[int32](all.Get("y"))
		got += fmt.Sprint(all.Get("x"), labels)
	}
	if want := "uint8(2, 28, 28, 1) [3 4]uint8(1, 28, 28, 1) [5]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// served returns a source of the tiny files on a local server, and its folder in an empty cache.
func served(t *testing.T, answer func(w http.ResponseWriter, r *http.Request, file []byte)) (source, string) {
	t.Helper()
	for _, variable := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(variable, t.TempDir())
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	files := tinyFiles()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer(w, r, gzipped(files[strings.TrimSuffix(r.URL.Path[1:], ".gz")]))
	}))
	t.Cleanup(server.Close)
	s := source{name: "tiny", url: server.URL + "/", installed: t.TempDir()}
	for _, name := range idxNames {
		s.files = append(s.files, remoteFile{name + ".gz", fmt.Sprintf("%x", sha256.Sum256(files[name]))})
	}
	return s, filepath.Join(cache, "argali", "datasets", "tiny")
}

func write(t *testing.T, dir, name string, content []byte) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyWhatIsMissingIsDownloaded(t *testing.T) {
	var requests atomic.Int32
	s, cache := served(t, func(w http.ResponseWriter, _ *http.Request, file []byte) {
		requests.Add(1)
		_, _ = w.Write(file)
	})
	expect := func(when string, want int32) {
		var screen bytes.Buffer
		checkTiny(t, s.load, Options{Progress: &screen})
		if got := requests.Swap(0); got != want || screen.Len() > 0 {
			t.Errorf("%s: %d requests, want %d; output %q", when, got, want, screen.String())
		}
	}
	expect("at first", 4)
	expect("cached", 0)
	write(t, cache, s.files[1].name, gzipped([]byte{0, 0, 8, 1, 0, 0, 0, 2, 9, 9}))
	expect("with one cached file changed", 1)

	if err := os.RemoveAll(cache); err != nil {
		t.Fatal(err)
	}
	for name, content := range tinyFiles() {
		write(t, s.installed, name+".gz", gzipped(content))
	}
	expect("installed", 0)
}

func TestAFailedDownloadLeavesNothing(t *testing.T) {
	cancels := make(chan context.CancelFunc, 1)
	for want, answer := range map[string]func(http.ResponseWriter, *http.Request, []byte){
		"404 Not Found":   func(w http.ResponseWriter, r *http.Request, _ []byte) { http.NotFound(w, r) },
		"SHA-256 must be": func(w http.ResponseWriter, _ *http.Request, _ []byte) { _, _ = w.Write([]byte("<html>")) },
		"damaged":         func(w http.ResponseWriter, _ *http.Request, file []byte) { _, _ = w.Write(file[:len(file)-3]) },
		"broke off after 9 bytes": func(w http.ResponseWriter, _ *http.Request, file []byte) {
			w.Header().Set("Content-Length", fmt.Sprint(len(file)))
			_, _ = w.Write(file[:9])
		},
		"context canceled": func(w http.ResponseWriter, r *http.Request, file []byte) {
			_, _ = w.Write(file[:9])
			w.(http.Flusher).Flush()
			(<-cancels)()
			<-r.Context().Done()
		},
	} {
		s, cache := served(t, answer)
		ctx, cancel := context.WithCancel(t.Context())
		if want == "context canceled" {
			cancels <- cancel
		}
		_, _, err := s.load(ctx, Options{})
		cancel()
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), s.url+s.files[0].name) {
			t.Errorf("got error %v, want the address and %q", err, want)
		}
		if left, err := os.ReadDir(cache); err != nil || len(left) > 0 {
			t.Errorf("%s: the cache holds %v, error %v", want, left, err)
		}
	}
}

func TestANamedFolder(t *testing.T) {
	s, _ := served(t, func(http.ResponseWriter, *http.Request, []byte) { t.Error("a download was tried") })
	options := Options{Dir: t.TempDir()}
	if _, _, err := s.load(t.Context(), options); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), idxNames[0]) {
		t.Errorf("an empty folder gives error %v", err)
	}
	for name, content := range tinyFiles() {
		write(t, options.Dir, name, content)
	}
	checkTiny(t, FashionMNIST, options)

	write(t, options.Dir, idxNames[1], tinyFiles()[idxNames[3]])
	if _, _, err := s.load(t.Context(), options); !strings.Contains(fmt.Sprint(err), "not uint8(2, 28, 28) and uint8(1,)") {
		t.Errorf("too few labels give error %v", err)
	}

	var columns []data.Column
	for part, labels := range [][]uint8{{3, 4}, {5}} {
		x, _ := engine.NewArray(make([]uint8, len(labels)*28*28), -1, 28, 28)
		y, _ := engine.NewArray(labels)
		columns = append(columns, data.Column{Name: entryNames[2*part+1], Values: y}, data.Column{Name: entryNames[2*part], Values: x})
	}
	if err := data.WriteNPZ(filepath.Join(options.Dir, archiveName), columns...); err != nil {
		t.Fatal(err)
	}
	checkTiny(t, MNIST, options)
}
