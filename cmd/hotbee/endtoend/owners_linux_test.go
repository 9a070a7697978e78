package endtoend

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"hotbee/internal/testkit"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Two agents slow a host. One left a pinned XDP program behind before the
// recording; the other, this process, comes and goes during it.
func TestGuestWhichAgentSlowsTheHost(t *testing.T) {
	testkit.NeedGuest(t)
	const pin = "/sys/fs/bpf/firewall"
	objects, err := ebpf.LoadCollection(testkit.Workload(t, "split.o"))
	check(t, err)
	xdp, err := link.AttachXDP(link.XDPOptions{Program: objects.Programs["split"], Interface: 1})
	check(t, err)
	check(t, errors.Join(xdp.Pin(pin), xdp.Close()))
	defer os.Remove(pin)
	objects.Close()

	data := filepath.Join(t.TempDir(), "perf.data")
	recorder := testkit.Command(t, "record", "-a", "-e", "cpu-clock", "-F", "500", "-o", data,
		"--", "sh", "-c", "echo; cat")
	keepOn, err := recorder.StdinPipe()
	check(t, err)
	output, err := recorder.StdoutPipe()
	check(t, err)
	testkit.Start(t, recorder)
	_, err = bufio.NewReader(output).ReadString('\n')
	check(t, err)

	audit := slowProgram(t, "audit")
	tracepoint, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: "sys_enter", Program: audit})
	check(t, err)
	sendPackets(t, 2*time.Second)
	check(t, errors.Join(tracepoint.Close(), audit.Close()))
	sendPackets(t, 200*time.Millisecond)
	check(t, errors.Join(keepOn.Close(), recorder.Wait()))

	rows := rowsOf(t, data, "prog,owner,attach", "--no-children")
	for _, want := range []row{
		{Prog: "split", Owner: pin, Attach: "xdp lo"},
		{Prog: "audit", Owner: fmt.Sprintf("endtoend.test(%d)", os.Getpid()), Attach: "raw_tracepoint sys_enter"},
	} {
		samples := 0
		for _, r := range rows {
			if r.Prog == want.Prog && r.Owner == want.Owner && r.Attach == want.Attach {
				samples += r.Self
			}
		}
		if samples == 0 {
			t.Errorf("no samples of %+v in %+v", want, rows)
		}
	}
	t.Log(testkit.RunHotbee(t, "report", "-i", data, "--sort", "owner,attach").Stdout)
}

func slowProgram(t *testing.T, name string) *ebpf.Program {
	t.Helper()
	countDown := asm.Instructions{
		asm.Mov.Imm(asm.R0, 10_000),
		asm.Sub.Imm(asm.R0, 1).WithSymbol("again"),
		asm.JNE.Imm(asm.R0, 0, "again"),
		asm.Return(),
	}
	spec := &ebpf.ProgramSpec{Name: name, Type: ebpf.RawTracepoint, License: "Dual MIT/GPL", Instructions: countDown}
	program, err := ebpf.NewProgram(spec)
	check(t, err)
	return program
}

// sendPackets keeps the loopback interface, and the system call path, busy.
func sendPackets(t *testing.T, duration time.Duration) {
	t.Helper()
	socket, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	defer socket.Close()
	for end := time.Now().Add(duration); time.Now().Before(end); {
		if _, err := socket.WriteTo([]byte("x"), socket.LocalAddr()); !errors.Is(err, unix.ENOBUFS) {
			check(t, err)
		}
	}
}
