package datasets

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/argali-ml/argali/internal/download"
)

// maxFileSize is far above that of any of the files, zipped or not.
const maxFileSize = 256 << 20

// A source says where a dataset's files can be had.
type source struct {
	name      string
	url       string // of the folder, with its last slash
	installed string // where a system package puts the files, if there is one
	files     []remoteFile
}

type remoteFile struct {
	name string
	// sha256 is that of the content, unzipped if it is gzipped: mirrors zip the same data differently.
	// That of an archive is of the file as it is, which is the one that is published.
	sha256 string
}

// locate returns a folder that holds the dataset.
func (s source) locate(ctx context.Context, options Options) (string, error) {
	if ctx == nil {
		return "", errors.New("got a nil context")
	}
	if err := ctx.Err(); err != nil || options.Dir != "" {
		return options.Dir, err
	}
	lacking := func(f remoteFile) bool { return !exists(filepath.Join(s.installed, f.name)) }
	if s.installed != "" && !slices.ContainsFunc(s.files, lacking) {
		return s.installed, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("there is no cache folder to download into, so name a folder that holds the files: %w", err)
	}
	dir := filepath.Join(cache, "argali", "datasets", s.name)
	for _, f := range s.files {
		file := download.File{URL: s.url + f.name, Path: filepath.Join(dir, f.name), MaxBytes: maxFileSize, Verify: f.verify, Progress: options.Progress, Description: f.name}
		if err := file.Fetch(ctx); err != nil {
			return "", err
		}
	}
	return dir, nil
}

func (f remoteFile) verify(r io.Reader) error {
	buffered := bufio.NewReader(r)
	r = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" && !strings.HasSuffix(f.name, archiveSuffix) {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return fmt.Errorf("the file is damaged: %w", err)
		}
		r = unzipped
	}
	return download.CheckSum(io.LimitReader(r, maxFileSize), f.sha256)
}
