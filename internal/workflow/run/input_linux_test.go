package run

import (
	"bytes"
	"encoding/binary"
	"os"
	"strings"
	"testing"

	"hotbee/internal/testkit"
)

func TestGuestCutPacketsEndInZeros(t *testing.T) {
	data, _ := binary.Append(nil, binary.LittleEndian, []uint32{0xa1b2c3d4, 4<<16 | 2, 0, 0, 65535, 1})
	for _, captured := range []uint32{250, 20, 140, 60} {
		data, _ = binary.Append(data, binary.LittleEndian, []uint32{0, 0, captured, 4 * captured})
		data = append(data, byte(captured))
		data = append(data, bytes.Repeat([]byte{0xee}, int(captured)-1)...)
	}
	capture := writeFile(t, "cut.pcap", string(data))
	options := Options{Programs: []string{"padded_skb"}, Captures: []string{capture}}
	wantOnly(t, mustRun(t, "rewrite.bpf.c", options), "TC_ACT_OK")
	testkit.NeedKernel(t, "5.18", "bpf_xdp_get_buff_len")
	wantSentInLoop(t, "padded_frame", capture)
}

// wantSentInLoop tries again, since a stall can make a program look too slow for the loop within the kernel.
func wantSentInLoop(t *testing.T, program, capture string) {
	t.Helper()
	for range 3 {
		result := mustRun(t, "rewrite.bpf.c", Options{Programs: []string{program}, Captures: []string{capture}})
		wantOnly(t, result, "XDP_TX")
		if result.TestRun.BackToBack {
			return
		}
	}
	t.Error("the program ran in a system call for each packet")
}

func TestWrongFilesAreRefused(t *testing.T) {
	huge := writeFile(t, "huge", "")
	if err := os.Truncate(huge, 1<<40); err != nil {
		t.Fatal(err)
	}
	object := writeFile(t, "prog.o", "\x7fELF"+strings.Repeat("\x00", 60))
	for _, c := range []struct {
		options Options
		want    string
	}{
		{Options{Captures: []string{"/dev/zero"}}, "not a pcap or pcapng file"},
		{Options{Captures: []string{huge}}, "not a pcap or pcapng file"},
		{Options{Captures: []string{t.TempDir()}}, "is a directory"},
		{Options{Data: "/dev/zero"}, "--data takes the bytes of one packet"},
		{Options{Data: huge}, "--data takes the bytes of one packet"},
		{Options{Data: object}, "is an ELF file"},
		{Options{Context: []string{"/dev/zero"}}, "--ctx takes the bytes of a context"},
		{Options{Context: []string{sized(t, 60)}}, "use --pcap"},
	} {
		if _, err := readInput(&c.options); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	for _, path := range []string{"/dev/zero", huge} {
		if _, err := readMapFile(path, nil, nil); err == nil || !strings.Contains(err.Error(), "line 1 is not JSON") {
			t.Errorf("--maps %s gave %v", path, err)
		}
	}
}
