package bpfasm_test

import (
	"encoding/binary"
	"errors"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfasm"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/isa"
	"hotbee/internal/testkit"
	"hotbee/internal/testkit/bpftest"
)

var listedInsn = regexp.MustCompile(`(?m)^ *(\d+): \([0-9a-f]{2}\) (.*?) *(?:;.*)?$`)

func parseListing(text string) map[int]string {
	insns := map[int]string{}
	for _, match := range listedInsn.FindAllStringSubmatch(text, -1) {
		index, _ := strconv.Atoi(match[1])
		insns[index] = match[2]
	}
	return insns
}

func TestTextMatchesBpftool(t *testing.T) {
	bpftool := testkit.NeedTool(t, "bpftool")
	for name, program := range loadCalls(t) {
		code := capture(t, program, nil)
		id := strconv.Itoa(int(code.Program.Raw.ID))
		want := parseListing(testkit.Succeed(t, exec.Command(bpftool, "prog", "dump", "xlated", "id", id)).Stdout)
		count := 0
		for _, f := range code.Program.Funcs {
			for _, insn := range code.Insns(f) {
				// bpftool 7.1 takes the address of a per-CPU variable for a plain move.
				excused := strings.Contains(insn.Text, "__percpu") && want[insn.Index] == "r0 = r0"
				count++
				if insn.Text != want[insn.Index] && !excused {
					t.Errorf("%s, instruction %d: got %q, and bpftool says %q", name, insn.Index, insn.Text, want[insn.Index])
				}
			}
		}
		if count != len(want) {
			t.Errorf("%s: got %d instructions, and bpftool has %d", name, count, len(want))
		}
	}
}

func TestNotesNameWhatTextNumbers(t *testing.T) {
	code := capture(t, loadCalls(t)["calls"], nil)
	notes := map[string]bool{}
	for _, insn := range code.Insns(code.Program.Funcs[0]) {
		notes[insn.Note] = true
	}
	for _, want := range []string{
		"flows_by_source_address", ".bss", "step", "bpf_map_update_elem(other)", "bpf_map_lookup_elem(slots), inlined",
	} {
		if !notes[want] {
			t.Errorf("no instruction has the note %q", want)
		}
	}
}

// loadRaw loads a socket filter, and returns its descriptor or -1, with the verifier's listing.
func loadRaw(t *testing.T, code []byte) (fd int, log string) {
	t.Helper()
	buffer, license := make([]byte, 1<<14), []byte("GPL\x00")
	var pins runtime.Pinner
	defer pins.Unpin()
	address := func(bytes []byte) uint64 {
		pins.Pin(&bytes[0])
		return uint64(uintptr(unsafe.Pointer(&bytes[0])))
	}
	attr := struct {
		programType, count uint32
		insns, license     uint64
		logLevel, logSize  uint32
		log                uint64
	}{
		programType: unix.BPF_PROG_TYPE_SOCKET_FILTER,
		count:       uint32(len(code) / bpfprog.InsnSize),
		insns:       address(code),
		license:     address(license),
		logLevel:    2,
		logSize:     uint32(len(buffer)),
		log:         address(buffer),
	}
	for {
		result, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_PROG_LOAD,
			uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr))
		if !errors.Is(errno, unix.EAGAIN) {
			return int(result), unix.ByteSliceToString(buffer)
		}
	}
}

func slot(opcode, dst, src uint8, offset int16, imm int32) []byte {
	encoded := []byte{opcode, src<<4 | dst}
	encoded = binary.NativeEndian.AppendUint16(encoded, uint16(offset))
	return binary.NativeEndian.AppendUint32(encoded, uint32(imm))
}

// everyInstruction has a try at each opcode, with each meaning of its offset and immediate.
func everyInstruction() (tries [][]byte) {
	for opcode := range 256 {
		for _, operands := range []struct {
			dst, src uint8
			offset   int16
			imm      int32
		}{
			{7, 0, 0, 0}, {7, 0, 0, 16}, {7, 0, 0, -3}, {7, 8, 0, 0}, {7, 8, 1, 0}, {7, 0, 1, 5}, {7, 8, 2, 0}, {7, 8, 8, 0},
			{7, 8, 16, 0}, {0, 0, 0, 0}, {0, 8, 0, 4}, {7, 10, -8, 0}, {10, 0, -8, -9}, {10, 8, -8, 0}, {10, 8, -8, 1},
			{10, 8, -8, 0x40}, {10, 8, -8, 0x51}, {10, 8, -8, 0xa0}, {10, 8, -8, 0xe1}, {10, 8, -8, 0xf1},
			{7, 10, -8, 0x100}, {10, 8, -8, 0x110},
		} {
			try := slot(uint8(opcode), operands.dst, operands.src, operands.offset, operands.imm)
			if opcode == 0x18 {
				try = append(try, slot(0, 0, 0, 0, -2)...)
			}
			if opcode != 0x85 { // the verifier spells calls before it resolves them
				tries = append(tries, try)
			}
		}
	}
	return tries
}

// framed gives instructions a context, two unknown numbers and a stack slot to work on.
func framed(body []byte) []byte {
	const (
		move  = 0xbf
		load  = 0x61
		store = 0x7b
		exit  = 0x95
	)
	var code []byte
	for _, part := range [][]byte{
		slot(move, 6, 1, 0, 0), slot(load, 7, 1, 0, 0), slot(load, 8, 1, 8, 0),
		slot(move, 0, 7, 0, 0), slot(store, 10, 7, -8, 0),
		body, slot(move, 0, 7, 0, 0), slot(move, 0, 8, 0, 0), slot(exit, 0, 0, 0, 0),
	} {
		code = append(code, part...)
	}
	return code
}

// The verifier's log is the authority on syntax, also for instructions that are newer than bpftool.
func TestTextMatchesTheVerifier(t *testing.T) {
	testkit.NeedRoot(t)
	const tried = 5
	accepted := 0
	for _, try := range everyInstruction() {
		raw := framed(try)
		fd, log := loadRaw(t, raw)
		if fd < 0 {
			continue
		}
		bpftest.Must(ebpf.NewProgramFromFD(fd))(t).Close()
		accepted++
		program := bpftest.Must(bpfprog.Parse(&annex.Program{Translated: raw}, nil, false))(t)
		got, want := bpfasm.New(program, nil, isa.Unknown, nil).Insns(program.Funcs[0])[tried].Text, parseListing(log)[tried]
		if got != want {
			t.Errorf("% x: got %q, and the verifier says %q", try, got, want)
		}
	}
	if accepted < 200 {
		t.Errorf("the verifier accepted only %d instructions", accepted)
	}
}
