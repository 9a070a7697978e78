package habits

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"hotbee/internal/testkit"
)

// counter runs hotbee's stat or perf's, and returns what it wrote to the file of -o, without comments and blank lines.
type counter func(t *testing.T, flags string, command ...string) []string

// counters share one file. The perf is 6.1, since 7.3 cannot count its default events without a PMU.
func counters(t *testing.T) (hotbee, perf counter) {
	testkit.NeedRoot(t)
	path := filepath.Join(t.TempDir(), "counts")
	line := func(flags string, command []string) []string {
		return slices.Concat([]string{"stat", "-o", path}, strings.Fields(flags), command)
	}
	results := func(t *testing.T) []string {
		return regexp.MustCompile(`(?m)^[^#\n].*`).FindAllString(string(testkit.ReadFile(t, path)), -1)
	}
	hotbee = func(t *testing.T, flags string, command ...string) []string {
		testkit.RunHotbee(t, line(flags, command)...)
		return results(t)
	}
	perf = func(t *testing.T, flags string, command ...string) []string {
		testkit.Succeed(t, testkit.Perf("perf").Command(t, line(flags, command)...))
		return results(t)
	}
	return hotbee, perf
}

// eachCounter holds hotbee and perf to the same expectation.
func eachCounter(t *testing.T, test func(t *testing.T, count counter)) {
	hotbee, _ := counters(t)
	_, perf := counters(t)
	t.Run("hotbee", func(t *testing.T) { test(t, hotbee) })
	t.Run("perf", func(t *testing.T) { test(t, perf) })
}

func fieldOf(lines []string, index int) (fields []string) {
	for _, line := range lines {
		fields = append(fields, strings.Split(line, ",")[index])
	}
	return fields
}

func number(t *testing.T, text string) float64 {
	t.Helper()
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestDetailedAddsPerfsEvents(t *testing.T) {
	hotbee, perf := counters(t)
	for _, flags := range []string{"-d", "-dd", "-d -d -d", "-dddd"} {
		flags += " -x, -e cs"
		checkSame(t, fieldOf(perf(t, flags, "true"), 2), fieldOf(hotbee(t, flags, "true"), 2))
	}
}

func TestLayoutsArePerfs(t *testing.T) {
	hotbee, perf := counters(t)
	figures := regexp.MustCompile(`[0-9][0-9,.]*|#.*`)
	words := func(lines []string) []string {
		return strings.Fields(figures.ReplaceAllString(strings.Join(lines, "\n"), ""))
	}
	for _, flags := range []string{"-n", "-n --repeat 3", "-n -e page-faults", "-B -e duration_time,cs"} {
		checkSame(t, words(perf(t, flags, "true")), words(hotbee(t, flags, "true")))
	}
}

func TestBigNumbers(t *testing.T) {
	hotbee, perf := counters(t)
	plain := regexp.MustCompile(`^ +\d{7,} ns +duration_time`)
	for _, count := range []counter{hotbee, perf} {
		if line := count(t, "--no-big-num -e duration_time,cs", "sleep", "0.001")[1]; !plain.MatchString(line) {
			t.Errorf("--no-big-num gives %q", line)
		}
	}
	// perf's separators need a locale that the machine may lack.
	grouped := regexp.MustCompile(`^ +\d{1,3}(,\d{3}){2,} ns`)
	if line := hotbee(t, "-B -e duration_time", "sleep", "0.001")[1]; !grouped.MatchString(line) {
		t.Errorf("-B gives %q", line)
	}
}

func TestJSONLinesHavePerfsFields(t *testing.T) {
	hotbee, perf := counters(t)
	shapes := func(lines []string) (shapes []string) {
		for _, line := range lines {
			var fields map[string]json.RawMessage
			if err := json.Unmarshal([]byte(line), &fields); err != nil {
				t.Fatalf("%s: %v", line, err)
			}
			for _, name := range slices.Sorted(maps.Keys(fields)) {
				shape := "a number"
				if value := string(fields[name]); name == "event" || name == "unit" {
					shape = value
				} else if strings.HasPrefix(value, `"`) {
					shape = "a string"
				}
				shapes = append(shapes, name+" is "+shape)
			}
		}
		return shapes
	}
	for _, flags := range []string{"", "--repeat 2", "-I 10000"} {
		flags += " -j -e task-clock,page-faults,duration_time"
		checkSame(t, shapes(perf(t, flags, "true")), shapes(hotbee(t, flags, "true")))
	}
}

// Scripts look for perf's words with grep.
func TestJSONLinesSpellOutWhatWasNotCounted(t *testing.T) {
	hotbee, _ := counters(t)
	if line := hotbee(t, "-j -D 1 -e user_time", "sleep", "0.2")[0]; !strings.Contains(line, `"<not counted>"`) {
		t.Errorf("-j gives %s", line)
	}
}

func TestTimesAreEvents(t *testing.T) {
	eachCounter(t, func(t *testing.T, count counter) {
		const work = "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done; dd if=/dev/zero of=/dev/null bs=1M count=3000"
		lines := count(t, "--no-big-num -e duration_time,user_time,system_time,cs", "sh", "-c", work)
		// After the heading come the four events, and then the same times in seconds.
		for i := 1; i <= 3; i++ {
			event, seconds := number(t, strings.Fields(lines[i])[0]), number(t, strings.Fields(lines[i+4])[0])
			if event == 0 || event/1e9 < seconds-1e-6 || event/1e9 > seconds+1e-6 {
				t.Errorf("%q differs from %q", lines[i], lines[i+4])
			}
		}
	})
}

func TestDelayLeavesOutTheFirstCounts(t *testing.T) {
	t.Parallel()
	eachCounter(t, func(t *testing.T, count counter) {
		lines := count(t, "-x, -D 700 -e sched:sched_process_exec", "sh", "-c", "sleep 1.4; /bin/true; /bin/true; :")
		checkSame(t, []string{"2"}, fieldOf(lines, 0))
	})
}

func TestTimeoutEndsTheCommand(t *testing.T) {
	eachCounter(t, func(t *testing.T, count counter) {
		lines := count(t, "-x, --timeout 100 -e duration_time,cs", "sleep", "100")
		if took := time.Duration(number(t, fieldOf(lines, 0)[0])); took < 100*time.Millisecond || took > time.Minute {
			t.Errorf("it counted for %v", took)
		}
	})
}

func TestIntervalCountLetsTheCommandFinish(t *testing.T) {
	t.Parallel()
	eachCounter(t, func(t *testing.T, count counter) {
		done := filepath.Join(t.TempDir(), "done")
		lines := count(t, "-x, -I 20 --interval-count 3 -e cs", "sh", "-c", "sleep 1; echo >"+done)
		checkSame(t, []string{"cs", "cs", "cs"}, fieldOf(lines, 3))
		testkit.ReadFile(t, done)
	})
}

func TestAppendKeepsEarlierCounts(t *testing.T) {
	eachCounter(t, func(t *testing.T, count counter) {
		count(t, "-x, --append -e cs", "true")
		checkSame(t, []string{"cs", "faults"}, fieldOf(count(t, "-x, --append -e faults", "true"), 2))
		checkSame(t, []string{"cs"}, fieldOf(count(t, "-x, -e cs", "true"), 2))
	})
}
