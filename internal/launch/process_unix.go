//go:build unix

package launch

import (
	"os/exec"
	"syscall"
)

// shield keeps the terminal's Ctrl-C from mpirun, which would leave the workers a second to save.
func shield(mpirun *exec.Cmd) { mpirun.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// slay kills mpirun and its ssh sessions. Its daemons then kill their workers.
func slay(mpirun *exec.Cmd) { _ = syscall.Kill(-mpirun.Process.Pid, syscall.SIGKILL) } // it may have just ended
