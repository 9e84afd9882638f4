//go:build !unix

package launch

import "os/exec"

func shield(*exec.Cmd) {}

func slay(mpirun *exec.Cmd) { _ = mpirun.Process.Kill() } // it may have just ended
