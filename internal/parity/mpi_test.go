//go:build mpi && linux

package parity

import (
	"os"
	"testing"

	_ "github.com/argali-ml/argali/distribute/mpi"
	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/openmpi/mpitest"
	"github.com/argali-ml/argali/run/cli"
)

// TestMain makes this program the command when mpirun has started it.
func TestMain(m *testing.M) {
	if collective.Processes() > 0 {
		cli.Main()
	}
	os.Exit(m.Run())
}

func TestMPIRecordedCasesOnTwoWorkers(t *testing.T) {
	eachCase(t, func(t *testing.T, in func(string) string) {
		t.Helper()
		synchronize(t, in("model.keras"))
		replayFit(t, in, recordIn(t, in), `{"strategy": "multi_worker"}`, underMPIRun)
	})
}

func underMPIRun(t *testing.T, args ...string) []byte {
	t.Helper()
	mpirun := mpitest.Command(t, 2, append([]string{os.Args[0]}, args...)...)
	output, err := mpirun.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return output
}
