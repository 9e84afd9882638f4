// Package download streams a file from a server into a cache, where it appears whole and checked or not at all.
package download

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/internal/progress"
)

// patience is how long a server may send nothing.
const patience = time.Minute

var errStalled = fmt.Errorf("the server sent nothing for %v", patience)

// File is a file on a server, and its place in the cache.
type File struct {
	URL, Path string
	MaxBytes  int64
	// Verify reads the contents, and refuses wrong ones.
	Verify func(io.Reader) error
	// Progress gets a bar with the description, if it is a terminal. Nil means standard error.
	Progress    io.Writer
	Description string
}

// Fetch downloads the file, unless a sound copy is at its path.
func (f File) Fetch(ctx context.Context) error {
	if err := ctx.Err(); err != nil || VerifyFile(f.Path, f.Verify) == nil {
		return err
	}
	folder := filepath.Dir(f.Path)
	err := os.MkdirAll(folder, 0o755)
	if err == nil {
		err = atomicfile.Write(f.Path, func(w io.Writer) error { return f.copyTo(ctx, w) })
	}
	if err != nil {
		return fmt.Errorf("downloading %s into %s: %w", Redact(f.URL), folder, err)
	}
	return nil
}

// VerifyFile gives the contents of a file to verify.
func VerifyFile(path string, verify func(io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return verify(file)
}

// CheckSum reads r to its end, and compares its SHA-256 with one in lower-case hexadecimal.
func CheckSum(r io.Reader, want string) error {
	hash := sha256.New()
	if _, err := io.Copy(hash, r); err != nil {
		return fmt.Errorf("the file is damaged: %w", err)
	}
	if sum := fmt.Sprintf("%x", hash.Sum(nil)); sum != want {
		return fmt.Errorf("the file's SHA-256 must be %s, not %s", want, sum)
	}
	return nil
}

var scheme = regexp.MustCompile(`^[A-Za-z][-+.A-Za-z0-9]+://`)

// IsURL tells a URL from a path.
func IsURL(source string) bool { return scheme.MatchString(source) }

// Redact returns a URL without the user and the query, which may hold a password or a token.
func Redact(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "the URL"
	}
	parsed.User, parsed.RawQuery = nil, ""
	return parsed.String()
}

func (f File) copyTo(ctx context.Context, w io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(errStalled) })
	defer watchdog.Stop()

	response, err := get(ctx, f.URL)
	if inner, ok := errors.AsType[*url.Error](err); ok {
		return inner.Err // the caller names the address
	} else if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	switch {
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("the server answered %s", response.Status)
	case response.ContentLength > f.MaxBytes:
		return fmt.Errorf("the file has %d bytes, but at most %d are allowed", response.ContentLength, f.MaxBytes)
	}
	if f.Progress == nil {
		f.Progress = os.Stderr
	}
	t := &transfer{from: response.Body, to: w, limit: f.MaxBytes, watchdog: watchdog}
	t.bar = progress.New(f.Progress, progress.Options{Total: response.ContentLength, Bytes: true, Description: f.Description})
	defer t.bar.Close()
	if err = f.Verify(t); err == nil {
		_, err = io.Copy(io.Discard, t) // what Verify did not need
	}
	if t.err != nil {
		return t.err // the cause of whatever Verify found
	}
	return err
}

func get(ctx context.Context, address string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	return http.DefaultClient.Do(request)
}

// transfer stores what is read through it.
type transfer struct {
	from        io.Reader
	to          io.Writer
	done, limit int64
	watchdog    *time.Timer
	bar         *progress.Bar
	err         error
}

func (t *transfer) Read(block []byte) (int, error) {
	if t.err != nil {
		return 0, t.err
	}
	n, err := t.from.Read(block)
	t.watchdog.Reset(patience)
	t.bar.Add(int64(n))
	switch t.done += int64(n); {
	case t.done > t.limit:
		t.err = fmt.Errorf("the server sent more than %d bytes", t.limit)
	case err != nil && err != io.EOF:
		t.err = fmt.Errorf("it broke off after %d bytes: %w", t.done, err)
	default:
		_, t.err = t.to.Write(block[:n])
	}
	if t.err != nil {
		return 0, t.err
	}
	return n, err
}
