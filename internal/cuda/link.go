package cuda

import (
	"errors"

	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/function"
)

// Link returns the GPUs as devices whose programs sum their buckets through NCCL, with each other and with
// those of the other workers. world is nil where there are none.
func Link([]function.Device, collective.World) ([]function.Device, error) {
	return nil, errors.New("this build has no NCCL")
}
