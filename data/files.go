package data

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/argali-ml/argali/internal/format/text"
)

// ListFiles returns the paths of the files that match a pattern of [path.Match], such as
// "logs/*/part-*.csv", in sorted order. If none does, the dataset has an error.
//
// A pattern that is the very name of a file stands for that file. Folders are left out, and so are
// hidden files unless the pattern's last part begins with a dot.
func ListFiles(pattern string, options FileOptions) Dataset[string] {
	paths, err := matchFiles(options.FS, pattern)
	if err != nil {
		return failed[string](err)
	}
	return fileEach(FromSlice(paths))
}

// hostFS takes the operating system's paths as they are, which os.DirFS does not.
type hostFS struct{}

func (hostFS) Open(name string) (fs.File, error)     { return os.Open(name) }
func (hostFS) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }
func (hostFS) Glob(pattern string) ([]string, error) { return filepath.Glob(pattern) }

func orHost(fsys fs.FS) fs.FS {
	if fsys == nil {
		return hostFS{}
	}
	return fsys
}

func isHidden(name string) bool { return strings.HasPrefix(filepath.Base(name), ".") }

func matchFiles(fsys fs.FS, pattern string) ([]string, error) {
	fsys = orHost(fsys)
	switch info, err := fs.Stat(fsys, pattern); {
	case pattern == "":
		return nil, errors.New("data: the path of a file is empty")
	case err == nil && info.IsDir():
		return nil, fmt.Errorf("%s: it is a folder, not a file; for the files in it, use %s", pattern, path.Join(pattern, "*"))
	case err == nil && !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s: it is a pipe or a device, but a dataset is read more than once; save it to a file", pattern)
	case err == nil:
		return []string{pattern}, nil
	case !strings.ContainsAny(pattern, "*?["):
		return nil, inFile(pattern, err)
	case strings.Contains(pattern, "**"):
		return nil, fmt.Errorf("%s: a pattern has no **; write one * for each level of folders", pattern)
	}
	paths, err := fs.Glob(fsys, pattern)
	if err != nil {
		return nil, inFile(pattern, err)
	}
	paths = slices.DeleteFunc(paths, func(name string) bool {
		// A file that cannot be examined stays, so that reading it says why.
		info, err := fs.Stat(fsys, name)
		return err == nil && !info.Mode().IsRegular() || isHidden(name) && !isHidden(pattern)
	})
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s: no file matches the pattern: %w", pattern, fs.ErrNotExist)
	}
	slices.Sort(paths)
	return paths, nil
}

// inFile returns an error that begins with the path, once.
func inFile(path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}

// readLines hands the lines of a file to read, which may end with their io.EOF.
func readLines(fsys fs.FS, path, encoding string, read func(*text.Lines) error) error {
	_, err := readFile(fsys, path, func(r io.Reader, _ int64) (none struct{}, err error) {
		lines, err := text.NewLines(r, encoding)
		if err == nil {
			err = read(lines)
		}
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return none, err
	})
	return err
}

// A classFile is a file in the folder of its class.
type classFile struct{ path, class string }

// listClassFolders returns the wanted files under each folder of root, at any depth and in sorted
// order. A class with none is an error that calls them what. Hidden files and folders are left out.
func listClassFolders(fsys fs.FS, root, what string, wanted func(name string) bool) ([]classFile, error) {
	folders, err := classFolders(fsys, root, what)
	if err != nil {
		return nil, err
	}
	return listClassFiles(fsys, folders, what, wanted)
}

var errNoFolder = errors.New("data: the path of a folder is empty")

func isClutter(name string) bool { return isHidden(name) || path.Base(name) == "__MACOSX" }

// classFolders returns the folders in root, sorted by the names of their classes.
func classFolders(fsys fs.FS, root, what string) ([]classFile, error) {
	if root == "" {
		return nil, errNoFolder
	}
	entries, err := fs.ReadDir(orHost(fsys), root)
	if err != nil {
		return nil, inFile(root, err)
	}
	var folders []classFile
	for _, entry := range entries {
		folder := path.Join(root, entry.Name())
		if info, err := fs.Stat(orHost(fsys), folder); !isClutter(folder) && (err != nil || info.IsDir()) {
			folders = append(folders, classFile{folder, composed(entry.Name())})
		}
	}
	if len(folders) == 0 {
		return nil, fmt.Errorf("%s: it has no folders, and needs one of %s for each class", root, what)
	}
	slices.SortStableFunc(folders, func(a, b classFile) int { return strings.Compare(a.class, b.class) })
	return folders, nil
}

func listClassFiles(fsys fs.FS, folders []classFile, what string, wanted func(name string) bool) ([]classFile, error) {
	var all []classFile
	for _, folder := range folders {
		files, err := listFolder(fsys, folder.path, folder.class, wanted)
		if err != nil {
			return nil, err
		}
		if len(files) == 0 {
			return nil, fmt.Errorf("%s: the folder of this class has no %s", folder.path, what)
		}
		all = append(all, files...)
	}
	return all, nil
}

// listFolder returns the wanted files under root, which may also be a single file.
func listFolder(fsys fs.FS, root, class string, wanted func(name string) bool) (files []classFile, err error) {
	if root == "" {
		return nil, errNoFolder
	}
	err = fs.WalkDir(orHost(fsys), root, func(name string, entry fs.DirEntry, err error) error {
		switch skipped := name != root && isClutter(name); {
		case err != nil:
			return inFile(name, err)
		case entry.IsDir() && skipped:
			return fs.SkipDir
		case !entry.IsDir() && !skipped && wanted(entry.Name()):
			files = append(files, classFile{name, class})
		}
		return nil
	})
	return files, err
}
