package browsertest

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hotbee/internal/testkit"
)

func TestWaits(t *testing.T) {
	testkit.NeedRoot(t)
	recording := filepath.Join(t.TempDir(), "perf.data")
	path := filepath.Join(t.TempDir(), "page.html")
	testkit.RunHotbee(t, "record", "--off-cpu", "-o", recording, "--", "sleep", "0.3")
	testkit.RunHotbee(t, "export", "-i", recording, "--state", "sleeping", "-o", path)
	p := openPage(t, path)
	p.expect("#runnable strong", "0 ns")
	if tips := p.texts(".frame.asleep"); !slices.Contains(tips, "[sleeping]") {
		t.Errorf("the flame graph ends in %q", tips)
	}
	// The state's frame takes nothing from the function below it.
	first := p.texts("#functions tbody tr")[0]
	if !strings.Contains(first, "nanosleep") || strings.HasPrefix(first, "0.00%") {
		t.Errorf("the first function is %q", first)
	}
}
