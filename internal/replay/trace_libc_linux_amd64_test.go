package replay_test

import (
	"encoding/binary"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/testkit"
	"hotbee/internal/testkit/tracetest"
)

var steps = flag.Int("steps", 100_000, "the instructions to single-step through libc")

func TestTraceOfARealProcess(t *testing.T) {
	folder := t.TempDir()
	stepper := testkit.CompileC(t, "testdata/singlestep.c", "-lipt", "-lm")
	testkit.Succeed(t, exec.Command(stepper, strconv.Itoa(*steps), folder))
	read := func(name string) []byte { return testkit.ReadFile(t, filepath.Join(folder, name)) }

	r := tracetest.NewIntelPT(false, false)
	for line := range strings.Lines(string(read("maps"))) {
		m := perfdata.Mmap{Misc: perfdata.ModeUser, Pid: 7, Tid: 7}
		var end uint64
		var permissions, device string
		_, err := fmt.Sscanf(line, "%x-%x %s %x %s %d %s",
			&m.Start, &end, &permissions, &m.FileOffset, &device, &m.Inode, &m.Path)
		if err == nil && permissions[2] == 'x' {
			m.Length = end - m.Start
			r.Add(&m)
		}
	}
	r.Save(tracetest.Ring{CPU: -1, Tid: 7}, 1000, 0, read("trace"))

	want := make([]uint64, *steps)
	if _, err := binary.Decode(read("addresses"), binary.LittleEndian, want); err != nil {
		t.Fatal(err)
	}
	got := follow(t, open(t, r.Bytes(t)))
	got.check(t, want)
	t.Logf("%d instructions in %d functions", len(got.addrs), len(got.functions))
	if len(got.functions) < 20 {
		t.Error("that is not libc")
	}
}
