package feed

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/keras"
)

const (
	// notesMember is where a .keras file has its Notes. Keras and keras.Load pass over it.
	notesMember  = "argali_data.json"
	maxNotesSize = 64 << 20
)

// Of returns the signature of a model that was loaded from a file.
func Of(model *keras.Model, path string) (Signature, error) {
	var s Signature
	s.Describe(model)
	err := s.read(path)
	if err == nil && (len(s.Columns) > 0 && len(s.Inputs) != 1 || len(s.Labels) == 1) {
		err = errors.New("it does not suit the model")
	}
	if err != nil {
		return s, fmt.Errorf("%s: its %s is damaged: %w", path, notesMember, err)
	}
	return s, nil
}

func (n *Notes) read(path string) error {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }()
	member, err := archive.Open(notesMember)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = member.Close() }()
	encoded, err := io.ReadAll(io.LimitReader(member, maxNotesSize))
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, n)
}

// Save is [keras.Model.Save], with the notes in the file if there are any.
func (n Notes) Save(model *keras.Model, path string) error {
	encoded, err := json.Marshal(n)
	if err != nil {
		return err
	}
	if string(encoded) == "{}" {
		return model.Save(path)
	}
	var plain bytes.Buffer
	size, err := model.WriteTo(&plain)
	if err != nil {
		return fmt.Errorf("saving %s: %w", path, err)
	}
	members, err := zip.NewReader(bytes.NewReader(plain.Bytes()), size)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		archive := zip.NewWriter(w)
		for _, member := range members.File {
			if err := archive.Copy(member); err != nil {
				return err
			}
		}
		into, err := archive.CreateHeader(&zip.FileHeader{Name: notesMember, Modified: time.Now()})
		if err == nil {
			_, err = into.Write(encoded)
		}
		return errors.Join(err, archive.Close())
	})
}
