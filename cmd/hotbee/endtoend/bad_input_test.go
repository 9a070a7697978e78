package endtoend

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hotbee/internal/testkit"
)

func TestEveryReaderNamesABadFileInOneLine(t *testing.T) {
	whole := testkit.ReadFile(t, "testdata/format1-amd64.perf.data")
	for _, bad := range []struct {
		name  string
		data  []byte
		cause string
	}{
		{"missing", nil, "hotbee record"},
		{"empty", []byte{}, "empty"},
		{"cut in the header", whole[:40], "truncated"},
		{"foreign", []byte(strings.Repeat("not a recording\n", 100)), "perf.data"},
	} {
		path := filepath.Join(t.TempDir(), "input")
		if bad.data != nil {
			if err := os.WriteFile(path, bad.data, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		for _, command := range []string{"report", "annotate", "script", "evlist", "buildid-list"} {
			got := testkit.Run(t, testkit.Command(t, command, "-i", path))
			cause := strings.ReplaceAll(got.Stderr, path, "")
			isOneLine := strings.Count(cause, "\n") == 1
			namesPath := cause != got.Stderr
			if got.Status != 1 || got.Stdout != "" || !isOneLine || !namesPath || !strings.Contains(cause, bad.cause) {
				t.Errorf("%s of a file that is %s: want status 1 and one line with its path and %q, got %+v",
					command, bad.name, bad.cause, got)
			}
		}
	}
}

func TestEveryReaderSaysThatAFileIsCutShort(t *testing.T) {
	whole := testkit.ReadFile(t, "testdata/format1-amd64.perf.data")
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, whole[:len(whole)*3/4], 0o644); err != nil {
		t.Fatal(err)
	}
	for _, command := range []string{"report", "annotate", "script"} {
		got := testkit.RunHotbee(t, command, "-i", path)
		if !strings.Contains(got.Stdout, "heavy_stage_with_a_long_name") || !strings.Contains(got.Stderr, "truncated") {
			t.Errorf("%s: want what is left and a warning, got %q and %.200q", command, got.Stderr, got.Stdout)
		}
	}
}
