package testkit

import (
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
	"testing"
)

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         int // -1 after a signal
}

// Command prepares a hotbee command line, which is killed when the test ends.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Hotbee(t), args...)
	if env := HotbeeEnv(); env != nil {
		cmd.Env = append(cmd.Environ(), env...)
	}
	return cmd
}

// Run runs any command to its end, whatever its exit status.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			t.Fatalf("%s: %v", cmd, err)
		}
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Succeed runs any command, and fails the test unless its exit status is 0.
func Succeed(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	result := Run(t, cmd)
	if result.Status != 0 {
		t.Fatalf("%s: %s\n%s%s", cmd, cmd.ProcessState, result.Stdout, result.Stderr)
	}
	return result
}

// RunHotbee runs a hotbee command line that must succeed.
func RunHotbee(t testing.TB, args ...string) Result {
	t.Helper()
	return Succeed(t, Command(t, args...))
}

// JSON runs a hotbee command line that must succeed, and decodes what it prints.
func JSON[T any](t testing.TB, args ...string) T {
	t.Helper()
	var value T
	stdout := RunHotbee(t, args...).Stdout
	if err := json.Unmarshal([]byte(stdout), &value); err != nil {
		t.Fatalf("hotbee %s: %v\n%s", strings.Join(args, " "), err, stdout)
	}
	return value
}

// Start starts any command, and kills it when the test ends.
func Start(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
	t.Cleanup(func() {
		// Both fail if the test has already waited for the command.
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}
