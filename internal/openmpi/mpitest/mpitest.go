// Package mpitest runs workers for tests, all on this machine and off the network.
package mpitest

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// Options are those that mpirun needs for that, on any number of cores and as any user.
func Options() []string {
	options := []string{"--oversubscribe", "--bind-to", "none", "--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"}
	if os.Geteuid() == 0 {
		options = append(options, "--allow-run-as-root")
	}
	return options
}

// Command returns mpirun for so many workers of a program. A job that hangs, or outlives the test, is ended.
func Command(t *testing.T, workers int, program ...string) *exec.Cmd {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	mpirun := exec.CommandContext(ctx, "mpirun", slices.Concat(Options(), []string{"-np", strconv.Itoa(workers)}, program)...)
	mpirun.Cancel, mpirun.WaitDelay = func() error { return mpirun.Process.Signal(syscall.SIGTERM) }, 30*time.Second
	// Jobs that run side by side then share no folder.
	mpirun.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
	return mpirun
}
