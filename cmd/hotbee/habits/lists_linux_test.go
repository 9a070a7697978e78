package habits

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"hotbee/internal/testkit"
)

func checkSame(t *testing.T, want, got []string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 {
		t.Errorf("of %d (-want +hotbee):\n%s", len(want), diff)
	}
}

// perfsOwn is what only perf prints: tips, the attr's size, and in 7.3 zeros and the names of numbers.
var perfsOwn = regexp.MustCompile(`(?m)^# Tip.*\n|size: \d+, | \([\w:]+\)|config: 0( \(\w+\))?, `)

// wordsAndBits sorts each line, since perf has an order of its own for the bits of sample_type.
func wordsAndBits(text string) (lines []string) {
	for line := range strings.Lines(text) {
		words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune("|, \n", r) })
		lines = append(lines, strings.Join(distinct(words), " "))
	}
	return lines
}

func TestEvlistPrintsWhatPerfDoes(t *testing.T) {
	testkit.NeedRoot(t)
	events := strings.Fields("-d --call-graph dwarf -e {cpu-clock,page-faults}:u -e sched:sched_process_exec " +
		"-e cs/period=7/k true")
	testkit.EachPerf(t, func(t *testing.T, perf testkit.Perf) {
		for _, data := range []string{byHotbee(t, events...), byPerf(perf)(t, events...)} {
			for _, flags := range []string{"", "-F", "-g", "--trace-fields", "-F --trace-fields", "-v"} {
				args := strings.Fields("evlist " + flags)
				theirs := perfsOwn.ReplaceAllString(read(t, perf, data, args...), "")
				ours := testkit.RunHotbee(t, append(args, "-i", data)...).Stdout
				if flags == "-v" {
					checkSame(t, wordsAndBits(theirs), wordsAndBits(ours))
				} else {
					checkSame(t, strings.Split(theirs, "\n"), strings.Split(ours, "\n"))
				}
			}
		}
	})
}

func TestBuildIDListPrintsWhatPerfDoes(t *testing.T) {
	testkit.NeedRoot(t)
	// perf also lists what has no ID, and the vDSO only where it finds its own.
	withIDs := func(text string) []string {
		lines := regexp.MustCompile(`(?m)^[0-9a-f]{16}.*`).FindAllString(text, -1)
		return distinct(slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, "[vdso]") }))
	}
	testkit.EachPerf(t, func(t *testing.T, perf testkit.Perf) {
		check := func(args ...string) {
			t.Helper()
			args = append([]string{"buildid-list"}, args...)
			theirs := testkit.Succeed(t, perf.Command(t, args...)).Stdout
			checkSame(t, withIDs(theirs), withIDs(testkit.RunHotbee(t, args...).Stdout))
		}
		check("-k")
		check("-i", testkit.NeedTool(t, "sleep"))
		// Each binary that is mapped has a page fault, and so has the kernel.
		events := strings.Fields("-e page-faults -c 1 sleep 0")
		for _, data := range []string{byHotbee(t, events...), byPerf(perf)(t, events...)} {
			check("-i", data)
			check("-H", "-i", data)
		}
	})
}
