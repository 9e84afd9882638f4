package download

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestALargeFileIsStreamedAndBounded(t *testing.T) {
	const blocks, blockSize = 256, 64 << 10
	block, hash := make([]byte, blockSize), sha256.New()
	send := func(w io.Writer) {
		for range blocks {
			_, _ = w.Write(block)
		}
	}
	send(hash)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/sized" {
			w.Header().Set("Content-Length", fmt.Sprint(blocks*blockSize))
		}
		send(w)
	}))
	defer server.Close()
	folder := t.TempDir()
	f := File{Path: filepath.Join(folder, "zeros"), MaxBytes: 1 << 20, Verify: func(r io.Reader) error { return CheckSum(r, fmt.Sprintf("%x", hash.Sum(nil))) }}
	for path, want := range map[string]string{"/sized": "at most 1048576", "/endless": "more than 1048576"} {
		f.URL = server.URL + path
		err := f.Fetch(t.Context())
		if left, _ := os.ReadDir(folder); err == nil || !strings.Contains(err.Error(), want) || len(left) > 0 {
			t.Errorf("%s gave %v, and left %v", path, err, left)
		}
	}

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f.MaxBytes = blocks * blockSize
	err := f.Fetch(t.Context())
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || used > 4<<20 || VerifyFile(f.Path, f.Verify) != nil {
		t.Errorf("it took %d bytes of memory: %v", used, err)
	}
}
