//go:build !unix

package launch

import "os/exec"

func shield(*exec.Cmd) {}
