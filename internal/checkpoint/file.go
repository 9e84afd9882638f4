package checkpoint

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/argali-ml/argali/internal/codec"
)

// The members that a checkpoint has beyond those of a .keras file.
const (
	stateMember     = "argali/checkpoint.json"
	settingsMember  = "argali/settings.json"
	callbacksFolder = "argali/callbacks/"
)

// A file ends with the ZIP comment: sealPrefix, then in hexadecimal the SHA-256 of all bytes before that digest.
const (
	sealPrefix   = "argali checkpoint sha256:"
	digestLength = 2 * sha256.Size
)

// Checkpoint is what turns a .keras file into a checkpoint.
type Checkpoint struct {
	State
	// Settings is a tree of all that must be the same for a resumed Fit to go on as it would have.
	Settings codec.Value
	// Callbacks has the memory of each, under its key.
	Callbacks map[string][]byte

	// Path and Contents are those of the file that it was read from.
	Path     string
	Contents []byte
}

// Encode writes a checkpoint. model adds the members of the .keras file.
func (c *Checkpoint) Encode(w io.Writer, model func(*zip.Writer) error) error {
	c.Format = Format
	state, err := json.Marshal(c.State)
	if err != nil {
		return err
	}
	members := map[string][]byte{stateMember: state, settingsMember: c.Settings.JSON()}
	for key, memory := range c.Callbacks {
		members[callbacksFolder+key] = memory
	}
	digest := sha256.New()
	hashed := io.MultiWriter(w, digest)
	sink := &struct{ io.Writer }{hashed}
	archive := zip.NewWriter(sink)
	if err := model(archive); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		into, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store, Modified: time.Now()})
		if err == nil {
			_, err = into.Write(members[name])
		}
		if err != nil {
			return err
		}
	}
	// The archive's directory is held back, so that the digest can take the place of a blank at its end.
	var directory bytes.Buffer
	sink.Writer = &directory
	if err := errors.Join(archive.SetComment(sealPrefix+strings.Repeat(" ", digestLength)), archive.Close()); err != nil {
		return err
	}
	if _, err := hashed.Write(directory.Bytes()[:directory.Len()-digestLength]); err != nil {
		return err
	}
	_, err = io.WriteString(w, hex.EncodeToString(digest.Sum(nil)))
	return err
}

// DamageError says why a file is not a whole checkpoint.
type DamageError struct {
	Path string
	Err  error
}

func (e *DamageError) Error() string { return fmt.Sprintf("%s is damaged: %v", e.Path, e.Err) }

var errNewerFormat = errors.New("was saved by a newer Argali")

// Decode reads the contents of the file at path. It takes no memory beyond a small multiple of their
// size. Its error is a [DamageError], unless the file is whole but of a newer format.
func Decode(path string, contents []byte) (*Checkpoint, error) {
	c := &Checkpoint{Path: path, Contents: contents, Callbacks: map[string][]byte{}}
	switch err := c.decode(); {
	case errors.Is(err, errNewerFormat):
		return nil, fmt.Errorf("%s %w", path, err)
	case err != nil:
		return nil, &DamageError{path, err}
	}
	return c, nil
}

func (c *Checkpoint) decode() error {
	sealed := max(len(c.Contents)-digestLength, 0)
	if !bytes.HasSuffix(c.Contents[:sealed], []byte(sealPrefix)) {
		return errors.New("it does not end with a checksum, so it was cut short or is no checkpoint")
	}
	if digest := sha256.Sum256(c.Contents[:sealed]); hex.EncodeToString(digest[:]) != string(c.Contents[sealed:]) {
		return errors.New("its checksum is wrong")
	}
	members, err := ownMembers(c.Contents)
	if err != nil {
		return err
	}
	var version struct {
		Format int `json:"format"`
	}
	if json.Unmarshal(members[stateMember], &version) == nil && version.Format > Format {
		return fmt.Errorf("%w, in checkpoint format %d, but this one reads up to format %d; upgrade it", errNewerFormat, version.Format, Format)
	}
	if err = json.Unmarshal(members[stateMember], &c.State); err == nil {
		err = c.check()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", stateMember, err)
	}
	if c.Settings, err = codec.ParseJSON(settingsMember, members[settingsMember]); err != nil {
		return err
	}
	for name, memory := range members {
		if key, ok := strings.CutPrefix(name, callbacksFolder); ok {
			c.Callbacks[key] = memory
		}
	}
	return nil
}

// ownMembers returns views of the members under argali/, which are never compressed.
func ownMembers(contents []byte) (map[string][]byte, error) {
	size := int64(len(contents))
	archive, err := zip.NewReader(bytes.NewReader(contents), size)
	if err != nil {
		return nil, err
	}
	members := map[string][]byte{}
	for _, f := range archive.File {
		if !strings.HasPrefix(f.Name, "argali/") {
			continue
		}
		start, err := f.DataOffset()
		if err != nil || f.Method != zip.Store || start < 0 || start > size || f.UncompressedSize64 > uint64(size-start) {
			return nil, fmt.Errorf("%.80q is compressed, or lies outside the file", f.Name)
		}
		members[f.Name] = slices.Clip(contents[start:][:f.UncompressedSize64])
	}
	return members, nil
}
