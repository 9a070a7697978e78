package agent

import (
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"hotbee/internal/testkit"
)

// This is a race, so it needs a clock that counts instructions and cannot be upset by a loaded machine.
func TestGuestPMUAgentNamesALoaderThatSoonEnds(t *testing.T) {
	testkit.NeedGuest(t)
	brief := testkit.CompileC(t, "testdata/brief.c")
	_, url := listening(t)
	t.Cleanup(func() { _ = os.Remove("/sys/fs/cgroup/net.service") })
	const loads = 12
	for range loads {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			t.Fatal(err)
		}
		socket := os.NewFile(uintptr(fd), "socket")
		t.Cleanup(func() { socket.Close() })
		const script = `(cd /sys/fs/cgroup; mkdir -p net.service; echo $$ >net.service/cgroup.procs); exec "$1"`
		load := exec.Command("sh", "-ec", script, "sh", brief)
		load.ExtraFiles = []*os.File{socket}
		testkit.Succeed(t, load)
	}
	await(t, url, loads, "hotbee_bpf_programs", `program="left"`)
	// An agent that is busy with a window misses some. One that looks four times a second finds none.
	named := await(t, url, 0, "hotbee_bpf_programs", `program="left"`, `owner="net.service"`)
	t.Logf("%v of %d programs have their loader's unit", named, loads)
	if named < loads/2 {
		t.Error("that is too few")
	}
}
