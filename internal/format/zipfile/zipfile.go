// Package zipfile opens ZIP archives that are not trusted.
package zipfile

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"
)

const (
	maxMembers = 1 << 16
	// deflateRatio is the most that DEFLATE can shrink anything.
	deflateRatio = 1032
)

// ErrUnreadable marks the error for a file that has no sound directory.
var ErrUnreadable = errors.New("is truncated or damaged")

// Limit is what all members together may unpack to: Ratio times the size of the archive, or Floor
// bytes if that is more.
type Limit struct{ Ratio, Floor uint64 }

// For returns the bytes that an archive of that size is allowed.
func (l Limit) For(size int64) uint64 { return max(l.Floor, l.Ratio*uint64(size)) }

// Open reads an archive's directory, and unpacks nothing. The members that it accepts have distinct
// names that stay inside the archive, do not overlap, and state sizes that their bytes can yield.
// An error reads on from the file's name.
func Open(r io.ReaderAt, size int64, limit Limit) (*zip.Reader, error) {
	archive, err := zip.NewReader(r, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, fmt.Errorf("%w: %s", ErrUnreadable, err.Error())
	}
	if len(archive.File) > maxMembers {
		return nil, fmt.Errorf("has %d members, but at most %d are allowed", len(archive.File), maxMembers)
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	seen, extents, left := map[string]bool{}, make([]extent, len(archive.File)), limit.For(size)
	for i, f := range archive.File {
		if extents[i], err = locate(f, size); err != nil {
			return nil, err
		}
		switch {
		case escapes(f.Name):
			return nil, fmt.Errorf("has a member whose path leads out of the archive, %.80q", f.Name)
		case seen[f.Name]:
			return nil, fmt.Errorf("has two members named %.80q", f.Name)
		case f.UncompressedSize64 > left:
			return nil, fmt.Errorf("unpacks to more than the %d bytes that a file of %d is allowed, of which %.80q asks for %d; save it without compression",
				limit.For(size), size, f.Name, f.UncompressedSize64)
		}
		seen[f.Name], left = true, left-f.UncompressedSize64
	}
	slices.SortStableFunc(extents, func(a, b extent) int { return cmp.Compare(a.start, b.start) })
	for i := 1; i < len(extents); i++ {
		if before, after := extents[i-1], extents[i]; after.start < before.end {
			return nil, fmt.Errorf("is damaged: its members %.80q and %.80q overlap", before.name, after.name)
		}
	}
	return archive, nil
}

// extent is where a member's packed bytes lie.
type extent struct {
	name       string
	start, end int64
}

func locate(f *zip.File, size int64) (extent, error) {
	start, err := f.DataOffset()
	packed, unpacked := f.CompressedSize64, f.UncompressedSize64
	switch {
	case err != nil:
		return extent{}, fmt.Errorf("is damaged: its member %.80q: %w", f.Name, err)
	case start < 0 || start > size || packed > uint64(size-start):
		return extent{}, fmt.Errorf("is damaged: its member %.80q reaches beyond its %d bytes", f.Name, size)
	case f.Method == zip.Store && unpacked != packed, f.Method == zip.Deflate && unpacked/deflateRatio > packed:
		return extent{}, fmt.Errorf("is damaged: the %d bytes of its member %.80q cannot unpack to %d", packed, f.Name, unpacked)
	}
	return extent{f.Name, start, start + int64(packed)}, nil
}

// escapes reports whether unpacking a member, on any system, could write outside the folder.
func escapes(name string) bool {
	name = strings.ReplaceAll(name, `\`, "/")
	return strings.HasPrefix(name, "/") || strings.Index(name, ":/") == 1 || strings.Contains("/"+name+"/", "/../")
}
