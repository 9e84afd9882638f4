package datasets

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/internal/progress"
)

const (
	// maxFileSize is far above that of any of the files, zipped or not.
	maxFileSize = 256 << 20
	// patience is how long a server may send nothing.
	patience = time.Minute
)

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
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	if options.Progress == nil {
		options.Progress = os.Stderr
	}
	for _, file := range s.files {
		if err := file.fetch(ctx, s.url, dir, options.Progress); err != nil {
			return "", err
		}
	}
	return dir, nil
}

// fetch downloads the file into dir, unless a sound copy is there.
func (f remoteFile) fetch(ctx context.Context, folderURL, dir string, screen io.Writer) error {
	path := filepath.Join(dir, f.name)
	if content, err := os.ReadFile(path); err == nil && f.verify(content) == nil {
		return nil
	}
	content, err := download(ctx, folderURL+f.name, screen, f.name)
	if err == nil {
		err = f.verify(content)
	}
	if err != nil {
		return fmt.Errorf("downloading %s into %s: %w", folderURL+f.name, dir, err)
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

func (f remoteFile) verify(content []byte) error {
	var r io.Reader = bytes.NewReader(content)
	if unzipped, err := gzip.NewReader(bytes.NewReader(content)); err == nil && !strings.HasSuffix(f.name, archiveSuffix) {
		r = unzipped
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, io.LimitReader(r, maxFileSize)); err != nil {
		return fmt.Errorf("the file is damaged: %w", err)
	}
	if sum := fmt.Sprintf("%x", hash.Sum(nil)); sum != f.sha256 {
		return fmt.Errorf("the file's SHA-256 must be %s, not %s", f.sha256, sum)
	}
	return nil
}

var errStalled = fmt.Errorf("the server sent nothing for %v", patience)

func download(ctx context.Context, address string, screen io.Writer, description string) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(errStalled) })
	defer watchdog.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		if inner, ok := errors.AsType[*url.Error](err); ok {
			err = inner.Err // the caller names the address
		}
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %s", response.Status)
	}

	bar := progress.New(screen, progress.Options{Total: response.ContentLength, Bytes: true, Description: description})
	defer bar.Close()
	var content []byte
	block := make([]byte, 64<<10)
	for len(content) <= maxFileSize {
		n, err := response.Body.Read(block)
		content = append(content, block[:n]...)
		watchdog.Reset(patience)
		bar.Add(int64(n))
		if errors.Is(err, io.EOF) {
			return content, nil
		} else if err != nil {
			return nil, fmt.Errorf("it broke off after %d bytes: %w", len(content), err)
		}
	}
	return nil, fmt.Errorf("the server sent more than %d bytes", maxFileSize)
}
