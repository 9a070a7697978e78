package tracetest

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"hotbee/internal/format/perfdata"
)

// WriteFile makes a file in a folder, and returns its path.
func WriteFile(t testing.TB, folder, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(folder, name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Payloads returns the trace in each AUXTRACE record of a recording.
func Payloads(t testing.TB, path string) (payloads [][]byte) {
	t.Helper()
	file, err := perfdata.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	err = file.Scan(func(block *perfdata.Block, _ int, record perfdata.Record) error {
		if record.Type != perfdata.RecordAuxtrace {
			return nil
		}
		payload, err := io.ReadAll(file.Reader(block.Payload))
		payloads = append(payloads, payload)
		return err
	})
	if err != nil || len(payloads) == 0 {
		t.Fatalf("%s has no trace: %v", path, err)
	}
	return payloads
}

// ParseAddresses reads hexadecimal numbers.
func ParseAddresses(t testing.TB, text string) (addrs []uint64) {
	t.Helper()
	for field := range strings.FieldsSeq(text) {
		addr, err := strconv.ParseUint(field, 16, 64)
		if err != nil {
			t.Fatal(err)
		}
		addrs = append(addrs, addr)
	}
	return addrs
}

// Difference says where two lists of addresses first differ, or returns "".
func Difference(got, want []uint64) string {
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	if same == len(got) && same == len(want) {
		return ""
	}
	return fmt.Sprintf("%d instructions for %d; from number %d on there is %x for %x",
		len(got), len(want), same, got[same:min(len(got), same+4)], want[same:min(len(want), same+4)])
}
