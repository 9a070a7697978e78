package testkit

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestLackIsASkipExceptUnderCI(t *testing.T) {
	if os.Getenv("TESTKIT_CHILD") != "" {
		NeedTool(t, "no-such-tool")
		return
	}
	for ci, want := range map[string]string{"": "--- SKIP", "true": "--- FAIL"} {
		cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(cmd.Environ(), "TESTKIT_CHILD=1", "CI="+ci)
		if got := Run(t, cmd).Stdout; !strings.Contains(got, want) || !strings.Contains(got, "needs no-such-tool") {
			t.Errorf("with CI=%q, want %q and the reason in:\n%s", ci, want, got)
		}
	}
}

func TestGuestWorkloadsRun(t *testing.T) {
	NeedRoot(t)
	got := Succeed(t, exec.Command(Workload(t, "run"), "-runs", "1", Workload(t, "split.o"), "split")).Stdout
	if !strings.HasPrefix(got, "runs 10000 ") {
		t.Errorf("run printed %q", got)
	}
	Succeed(t, Unprivileged(exec.Command(Workload(t, "writes"))))
	if got := Succeed(t, Unprivileged(exec.Command("id", "-u"))).Stdout; got != "65534\n" {
		t.Errorf("unprivileged user is %q", got)
	}
}
