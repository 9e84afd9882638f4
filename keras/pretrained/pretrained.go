// Package pretrained gets models from a URL or a path, checks them, and keeps downloads in a cache.
//
//	base, err := pretrained.Layer(ctx, pretrained.Source{From: url, SHA256: sum}, pretrained.LayerOptions{Trainable: new(false)})
//	model, err := keras.NewSequential(keras.Input("image", 160, 160, 3), base, &layers.Dense{Units: 5})
//
// It is apart from package keras so that a program which downloads nothing links no HTTP client.
package pretrained

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/argali-ml/argali/internal/download"
	"github.com/argali-ml/argali/internal/kerasdoor"
	"github.com/argali-ml/argali/keras"
)

// maxBytes is the size of the largest file that keras.Load takes.
const maxBytes = 64 << 30

// Source says where a file is, and how to know it.
type Source struct {
	// From is a path, or a URL of http or https.
	From string
	// SHA256 is the file's checksum in hexadecimal, as sha256sum prints it. A URL needs one.
	SHA256 string
	// Cache is the folder for downloads. The default is argali/models in [os.UserCacheDir].
	Cache string
	// Progress gets the bar of a download, if it is a terminal. Nil means standard error.
	Progress io.Writer

	_ [0]func()
}

// Fetch returns the path of a checked copy of a file, for [keras.Load] or [keras.Model.LoadWeights]. The cache
// goes by the checksum, so a file that is there already is checked again and no server is asked.
func Fetch(ctx context.Context, s Source) (string, error) {
	if ctx == nil {
		return "", errors.New("a pretrained model was fetched with a nil context")
	}
	sum := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s.SHA256)), "sha256:")
	if decoded, err := hex.DecodeString(sum); s.SHA256 != "" && (err != nil || len(decoded) != 32) {
		return "", fmt.Errorf("a SHA-256 has 64 hexadecimal digits, unlike %.80q", s.SHA256)
	}
	verify := func(r io.Reader) error { return download.CheckSum(r, sum) }
	if !download.IsURL(s.From) {
		if err := checkLocal(ctx, s, verify); err != nil {
			return "", err
		}
		return s.From, nil
	}
	address, err := url.Parse(s.From)
	switch {
	case err != nil:
		return "", fmt.Errorf("the URL is not valid: %w", errors.Unwrap(err))
	case address.Scheme != "http" && address.Scheme != "https":
		return "", fmt.Errorf("%s: only URLs of http and https can be fetched", download.Redact(s.From))
	case sum == "":
		return "", fmt.Errorf("%s needs its sha256, so that no other file can take its place; the publisher has it, or sha256sum prints it", download.Redact(s.From))
	case s.Cache == "":
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("there is no cache folder to download into: %w", err)
		}
		s.Cache = filepath.Join(cache, "argali", "models")
	}
	file := download.File{URL: s.From, Path: filepath.Join(s.Cache, sum), MaxBytes: maxBytes, Verify: verify, Progress: s.Progress, Description: path.Base(address.EscapedPath())}
	if err := file.Fetch(ctx); err != nil {
		return "", err
	}
	return file.Path, nil
}

func checkLocal(ctx context.Context, s Source, verify func(io.Reader) error) error {
	if s.From == "" {
		return errors.New("a pretrained model needs a path or a URL in From")
	}
	switch info, err := os.Stat(s.From); {
	case err != nil:
		return fmt.Errorf("%s: %w", s.From, errors.Unwrap(err))
	case ctx.Err() != nil || s.SHA256 == "":
		return ctx.Err()
	case info.IsDir():
		return fmt.Errorf("%s is a folder, which has no SHA-256", s.From)
	}
	if err := download.VerifyFile(s.From, verify); err != nil {
		return fmt.Errorf("%s: %w", s.From, err)
	}
	return nil
}

// LayerOptions adjust [Layer].
type LayerOptions struct {
	// Outputs names the layers at which the model is cut off. It keeps the inputs that lead to them. By default it is whole.
	Outputs []string
	// Trainable freezes or thaws all its layers. By default each stays as it was saved.
	Trainable *bool

	_ struct{}
}

// Layer returns a pretrained model, without its loss and its optimizer, to be applied as a layer. A model
// that holds it saves it whole, and needs the source no more.
func Layer(ctx context.Context, s Source, o LayerOptions) (*keras.Model, error) {
	file, err := Fetch(ctx, s)
	if err != nil {
		return nil, err
	}
	model, err := keras.Load(file, keras.LoadOptions{SkipCompile: true})
	if err == nil && len(o.Outputs) > 0 {
		var outputs keras.Tensors
		for _, name := range o.Outputs {
			outputs = append(outputs, model.OutputOf(name))
		}
		model, err = kerasdoor.Open[keras.Model, keras.Event]().CutOff(model, outputs)
	}
	switch {
	case err != nil && file != s.From:
		return nil, fmt.Errorf("%s: %w", download.Redact(s.From), err)
	case err != nil:
		return nil, err
	case o.Trainable != nil:
		keras.SetTrainable(model, *o.Trainable)
	}
	return model, nil
}
