//go:build !unix

package testkit

import "os/exec"

// Unprivileged leaves the command as it is: this system has no root.
func Unprivileged(cmd *exec.Cmd) *exec.Cmd { return cmd }
