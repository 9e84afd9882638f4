package distribute

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/cuda"
	"github.com/argali-ml/argali/internal/function"
)

// maxThreads is far above any machine, and keeps a slip of the finger from exhausting memory.
const maxThreads = 4096

// Strategy is a choice of devices and threads. The zero value is the processor with all its cores.
type Strategy struct {
	kind      kind
	devices   string // each followed by nameEnd, which keeps a Strategy comparable
	threads   int
	precision Precision

	protocol Protocol
	sharding Sharding
	limits   collective.Settings
	world    collective.World // in place of the process's own
}

type kind uint8

const (
	oneDevice kind = iota
	mirrored
	multiWorker
)

const nameEnd = "\x00"

func newStrategy(k kind, devices []string) Strategy {
	s := Strategy{kind: k}
	for _, name := range devices {
		s.devices += name + nameEnd
	}
	return s
}

func (s Strategy) names() []string {
	names := strings.Split(s.devices, nameEnd)
	return names[:len(names)-1]
}

// Precision says how a GPU computes matrix products and convolutions. Weights and all other
// arithmetic are float32 under each.
type Precision string

// The precisions. Those after the first need a GPU of compute capability 8.0 or later.
const (
	Float32 Precision = "float32"
	// TF32 lets the GPU round the factors to 10 bits of mantissa. Sums are float32.
	TF32 Precision = "tf32"
	// MixedBFloat16 rounds the factors to bfloat16, and the result of a convolution too. Sums are float32.
	MixedBFloat16 Precision = "mixed_bfloat16"
)

var precisions = map[Precision]cuda.Precision{"": cuda.Float32, Float32: cuda.Float32, TF32: cuda.TF32, MixedBFloat16: cuda.MixedBFloat16}

// OneDevice runs everything on the named device. The processor is "cpu:0", and the first GPU "gpu:0".
func OneDevice(name string) Strategy { return newStrategy(oneDevice, []string{name}) }

// Mirrored keeps a copy of the model on each of the named devices, or with none named on every GPU, and
// divides each batch among them. The results are those of one device up to rounding, but for a
// BatchNormalization that is not synchronized.
//
// The devices are all GPUs, or all of "cpu:0", "cpu:1" and so on, which share the processor's cores.
func Mirrored(devices ...string) Strategy { return newStrategy(mirrored, devices) }

// MultiWorker is [Mirrored] over the devices of all processes that mpirun has started, each of which makes
// the same calls. With no devices named, the workers on a machine share its GPUs, or else its processor.
//
// The program must import the package distribute/mpi.
func MultiWorker(devices ...string) Strategy { return newStrategy(multiWorker, devices) }

// WithThreads caps the threads that compute in this process. With 0 there are as many as Go may use.
func (s Strategy) WithThreads(n int) Strategy {
	s.threads = n
	return s
}

// WithPrecision trades accuracy for speed on a GPU. The default is [Float32], which is all that the processor takes.
func (s Strategy) WithPrecision(p Precision) Strategy {
	s.precision = p
	return s
}

// Err returns why the strategy cannot be used in this program on this machine, or nil. It asks no other worker.
func (s Strategy) Err() error {
	if err := s.checkSettings(); err != nil {
		return err
	}
	// Which GPUs are this worker's shows only once it has joined, and to open the others would cost their memory.
	if s.kind == multiWorker && s.devices == "" {
		if gpus, _ := cuda.List(); len(gpus) > 0 {
			return nil
		}
	}
	_, err := s.open(s.names())
	return err
}

func (s Strategy) checkSettings() error {
	switch _, known := precisions[s.precision]; {
	case s.threads < 0 || s.threads > maxThreads:
		return fmt.Errorf("threads must be from 1 to %d, or 0 for all, not %d", maxThreads, s.threads)
	case !known:
		return fmt.Errorf("the precision must be %s, %s or %s, not %q", Float32, TF32, MixedBFloat16, s.precision)
	}
	return s.checkWorkerSettings()
}

// open returns the GPUs that the names stand for, and none for the processor.
func (s Strategy) open(names []string) (gpus []function.Device, err error) {
	if len(names) == 0 {
		if names, err = s.defaultNames(); err != nil {
			return nil, err
		}
	}
	precision, seen := precisions[s.precision], map[int]bool{}
	firstKind, _, _ := parseDevice(names[0])
	for _, name := range names {
		switch kind, index, named := parseDevice(name); {
		case !named || kind != "gpu" && kind != "cpu" || kind == "cpu" && index != 0 && s.kind == oneDevice:
			return nil, fmt.Errorf("there is no device %q; use cpu:0, or a GPU such as gpu:0", name)
		case kind != firstKind:
			return nil, fmt.Errorf("%s and %s cannot share a batch; name only GPUs, or only the processor", names[0], name)
		case seen[index]:
			return nil, fmt.Errorf("device %q is named twice", name)
		case kind == "gpu":
			gpu, err := cuda.Open(index, precision)
			if err != nil {
				return nil, fmt.Errorf("device %q is not available: %w", name, err)
			}
			gpus, seen[index] = append(gpus, gpu), true
		case precision != cuda.Float32:
			return nil, fmt.Errorf("the precision %s needs a GPU; cpu:%d computes in float32", s.precision, index)
		case s.protocol == NCCL:
			return nil, fmt.Errorf("the protocol %s needs GPUs, not cpu:%d", NCCL, index)
		default:
			seen[index] = true
		}
	}
	return gpus, nil
}

// defaultNames returns the devices of a strategy that names none.
func (s Strategy) defaultNames() (names []string, err error) {
	if s.kind == oneDevice {
		return []string{"cpu:0"}, nil
	}
	gpus, err := cuda.List()
	switch {
	case err != nil && s.kind == mirrored:
		return nil, fmt.Errorf("no devices are named, such as cpu:0 and cpu:1, and no GPU is available: %w", err)
	case len(gpus) == 0:
		return []string{"cpu:0"}, nil
	}
	for _, gpu := range gpus {
		names = append(names, fmt.Sprint("gpu:", gpu.Index))
	}
	return names, nil
}

// parseDevice reads a name such as gpu:1. Without a number it is the first of its kind.
func parseDevice(name string) (kind string, index int, ok bool) {
	if name == "" {
		return "cpu", 0, true
	}
	kind, number, numbered := strings.Cut(strings.ToLower(name), ":")
	if !numbered {
		return kind, 0, true
	}
	parsed, err := strconv.ParseUint(number, 10, 31)
	return kind, int(parsed), err == nil
}
