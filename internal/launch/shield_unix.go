//go:build unix

package launch

import (
	"os/exec"
	"syscall"
)

// shield keeps the terminal's Ctrl-C from mpirun, which would leave the workers a second to save.
func shield(mpirun *exec.Cmd) { mpirun.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }
