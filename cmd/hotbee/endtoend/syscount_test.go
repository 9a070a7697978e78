package endtoend

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"hotbee/internal/testkit"
)

// syscount is a program that nobody wrote for hotbee. It runs in its target's
// context, and is loaded by a process that is not being recorded.
func TestSyscount(t *testing.T) {
	testkit.NeedRoot(t)
	syscount := testkit.NeedTool(t, "syscount")
	target := exec.Command("dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=1G")
	testkit.Start(t, target)
	pid := strconv.Itoa(target.Process.Pid)
	// libbpf needs tracefs mounted, which it is for this process alone.
	const mount = `mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing`
	tracer := exec.Command("unshare", "--mount", "sh", "-c", mount+`; exec "$0" -d 60 -p "$1"`, syscount, pid)
	testkit.Start(t, tracer)

	var data string
	for deadline, samples := time.Now().Add(30*time.Second), 0; samples < 50; {
		if time.Now().After(deadline) {
			t.Fatalf("sys_exit has %d samples", samples)
		}
		data, samples = record(t, "-p", pid, "--duration", "1s"), 0
		for _, r := range rowsOf(t, data, "prog", "--no-children") {
			if r.Prog == "sys_exit" {
				samples += r.Self
			}
		}
	}

	owner := fmt.Sprintf("syscount(%d)", tracer.Process.Pid)
	rows := rowsOf(t, data, "prog,owner,attach", "--no-children")
	if !slices.ContainsFunc(rows, func(r row) bool { return r.Owner == owner && r.Attach == "tracepoint sys_exit" }) {
		t.Errorf("no row has %s on tracepoint sys_exit: %+v", owner, rows)
	}

	lookups := 0
	for _, l := range annotate(t, data, "sys_exit")["sys_exit"].Lines {
		if strings.Contains(l.Text, "bpf_map_lookup_elem(") {
			lookups += l.Total
		}
	}
	if lookups == 0 {
		t.Errorf("the map lookup costs nothing:\n%s", testkit.RunHotbee(t, "annotate", "-i", data, "sys_exit").Stdout)
	}
}
