package checkpoint

import (
	"os"
	"path/filepath"
)

// TrainedFile is the model that a run leaves in its output folder.
const TrainedFile = "model.keras"

// ModelAt returns the trained model if path is a run's output folder, and otherwise path.
func ModelAt(path string) string {
	trained := filepath.Join(path, TrainedFile)
	if _, err := os.Stat(trained); err == nil {
		return trained
	}
	return path
}
