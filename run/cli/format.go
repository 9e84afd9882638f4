package cli

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/argali-ml/argali/keras"
)

// format is a kind of DATA, as messages call it.
type format string

const (
	runFile     format = "a run file"
	npzFile     format = "an .npz file"
	npyFile     format = "an .npy file"
	csvFile     format = "a CSV file"
	jsonFile    format = "a JSON Lines file"
	recordFile  format = "a TFRecord file"
	textFile    format = "a text file"
	textFolder  format = "a folder of texts"
	imageSource format = "images"
)

var formatsByEnding = map[string]format{
	".yaml": runFile, ".yml": runFile, ".json": runFile, ".npz": npzFile, ".npy": npyFile, ".csv": csvFile, ".tsv": csvFile,
	".jsonl": jsonFile, ".ndjson": jsonFile, ".tfrecord": recordFile, ".tfrecords": recordFile, ".tfrec": recordFile,
	".jpg": imageSource, ".jpeg": imageSource, ".jfif": imageSource, ".png": imageSource, ".gif": imageSource, ".bmp": imageSource,
	".webp": imageSource, ".heic": imageSource, ".heif": imageSource, ".avif": imageSource, ".jxl": imageSource, ".tif": imageSource,
	".tiff": imageSource,
}

// endingsOf lists the endings of a format.
func endingsOf(kind format) (endings []string) {
	for _, ending := range slices.Sorted(maps.Keys(formatsByEnding)) {
		if formatsByEnding[ending] == kind {
			endings = append(endings, ending)
		}
	}
	return endings
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

func isRunFile(path string) bool { return formatsByEnding[extension(path)] == runFile }

// formatOf goes by a file's ending, and failing that by the model.
func (in *inference) formatOf(path string) format {
	inputs := in.signature.Inputs
	takesText := len(inputs) == 1 && inputs[0].Tensor.DType() == keras.String
	info, err := os.Stat(path)
	isFolder := err == nil && info.IsDir()
	switch known := formatsByEnding[extension(strings.TrimSuffix(strings.ToLower(path), ".gz"))]; {
	case isFolder && takesText:
		return textFolder
	case isFolder:
		return imageSource
	case known != "":
		return known
	case err == nil && info.Mode().IsRegular() && isArchive(path):
		return npzFile
	case takesText && !in.targets && in.table.refuse("", "encoding") == nil:
		return textFile
	}
	return csvFile
}

func isArchive(path string) bool {
	const magic = "PK\x03\x04"
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	head, _ := io.ReadAll(io.LimitReader(file, int64(len(magic))))
	return string(head) == magic
}
