package endtoend

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"hotbee/internal/testkit"
)

// preprofile is the step of 'go build -pgo' that reads the profile. It places a call by its distance from the
// caller's first line.
func TestGoFindsItsHotCallsInAnExport(t *testing.T) {
	testkit.NeedRoot(t)
	testkit.NeedTool(t, "go")
	folder := t.TempDir()
	goTool := func(args ...string) string {
		output, err := exec.Command("go", args...).CombinedOutput()
		if err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, output)
		}
		return string(output)
	}
	app := filepath.Join(folder, "app")
	data, exported := app+".data", app+".pgo"
	goTool("build", "-o", app, "testdata/pgo/main.go")
	testkit.RunHotbee(t, "record", "-e", "cpu-clock", "-o", data, "--", app)
	testkit.RunHotbee(t, "export", "-i", data, "-o", exported)
	calls := goTool("tool", "preprofile", "-i", exported)
	for _, want := range []string{"main.first\nmain.step\n1 ", "main.second\nmain.step\n2 "} {
		if !strings.Contains(calls, want) {
			t.Errorf("no call %q in\n%s", want, calls)
		}
	}
}
