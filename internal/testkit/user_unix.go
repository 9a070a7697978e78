//go:build unix

package testkit

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// Nobody is the user and group of an unprivileged command.
const Nobody = 65534

// Unprivileged makes a command run without root. Give it files in an OpenDir.
func Unprivileged(cmd *exec.Cmd) *exec.Cmd {
	if os.Geteuid() != 0 {
		return cmd
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: Nobody, Gid: Nobody}
	if cmd.Dir == "" {
		cmd.Dir = os.TempDir()
	}
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "SUDO_")
	}), "HOME=/nonexistent")
	return cmd
}
