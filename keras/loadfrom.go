package keras

import (
	"errors"
	"fmt"
	"io"

	"github.com/argali-ml/argali/internal/guard"
)

// LoadFrom is [Load] for the contents of a .keras file, which it reads to the end. For a file of go:embed,
// there is also LoadOptions.FS.
func LoadFrom(r io.Reader, o LoadOptions) (m *Model, err error) {
	const name = "the model"
	if r == nil || o.FS != nil {
		return nil, errors.New("LoadFrom needs a reader, and takes no FS")
	}
	contents, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	if int64(len(contents)) > maxFileSize {
		return nil, fmt.Errorf("%s has more than the %d bytes that are allowed", name, int64(maxFileSize))
	}
	err = guard.Run(func() error {
		m, err = loadModel(name, contents, o)
		return err
	})
	if err != nil {
		return nil, &fileError{name, err}
	}
	return m, nil
}
