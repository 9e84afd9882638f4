package datasets

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/klauspost/compress/gzip"
)

const archiveSuffix = ".tar.gz"

// An archive is a dataset that comes as one gzipped tar file, with everything in one folder.
type archive struct {
	source
	folder string
}

// eachFile visits the files whose paths inside the folder match a pattern, in no certain order.
// Nothing is unpacked to disk.
func (a archive) eachFile(ctx context.Context, options Options, pattern string, visit func(name string, content []byte) error) error {
	dir, err := a.locate(ctx, options)
	if err != nil {
		return err
	}
	pattern = path.Join(a.folder, pattern)
	packed := filepath.Join(dir, a.files[0].name)
	switch {
	case exists(packed):
		if err := eachMember(ctx, packed, pattern, visit); err != nil {
			return fmt.Errorf("%s: %w", packed, err)
		}
		return nil
	case !exists(filepath.Join(dir, a.folder)):
		return fmt.Errorf("%s has neither %s nor the folder %s: %w", dir, a.files[0].name, a.folder, fs.ErrNotExist)
	}
	names, err := fs.Glob(os.DirFS(dir), pattern)
	for i := 0; i < len(names) && err == nil; i++ {
		var content []byte
		if content, err = os.ReadFile(filepath.Join(dir, names[i])); err == nil {
			err = errors.Join(visit(names[i], content), ctx.Err())
		}
	}
	return err
}

func eachMember(ctx context.Context, packed, pattern string, visit func(name string, content []byte) error) error {
	file, err := os.Open(packed)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return fmt.Errorf("it is not a gzipped archive: %w", err)
	}
	bounded := &io.LimitedReader{R: unzipped, N: 4 * maxFileSize}
	for members := tar.NewReader(bounded); err == nil && ctx.Err() == nil; {
		var member *tar.Header
		if member, err = members.Next(); err != nil {
			break
		}
		name := path.Clean(member.Name)
		if wanted, _ := path.Match(pattern, name); !wanted || member.Typeflag != tar.TypeReg {
			continue
		}
		var content []byte
		if content, err = io.ReadAll(members); err == nil {
			if err := visit(name, content); err != nil {
				return err
			}
		}
	}
	if errors.Is(err, io.EOF) { // gzip's checksum lies behind the end of the members
		_, err = io.Copy(io.Discard, bounded)
	}
	switch {
	case bounded.N == 0:
		return fmt.Errorf("it unpacks to more than the limit of %d MiB", 4*maxFileSize>>20)
	case err != nil:
		return fmt.Errorf("the archive is damaged: %w", err)
	}
	return ctx.Err()
}
