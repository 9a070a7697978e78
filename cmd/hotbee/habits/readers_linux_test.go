package habits

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"hotbee/internal/testkit"
)

// readers has one recording of two events in a group, which hotbee and a perf both read.
type readers struct {
	data string
	perf testkit.Perf
}

func recordNested(t *testing.T) string {
	t.Helper()
	return recordNestedWith(t, "{cpu-clock:u,task-clock:u}")
}

func recordNestedWith(t *testing.T, events string) string {
	t.Helper()
	testkit.NeedRoot(t)
	source, err := filepath.Abs("testdata/nested.cc")
	if err != nil {
		t.Fatal(err)
	}
	program := filepath.Join(t.TempDir(), "nested")
	testkit.Succeed(t, exec.Command(testkit.NeedTool(t, "g++"), "-O0", "-g", source, "-o", program))
	return byPerf("perf")(t, "-g", "-F", "1000", "-e", events, program)
}

// both returns what each tool prints, but for the parameters that perf adds to names. extra are only perf's flags.
func (r readers) both(t *testing.T, line, extra string) (theirs, ours string) {
	t.Helper()
	theirs = testkit.Succeed(t, r.perf.Command(t, strings.Fields(line+" "+extra+" -f -i "+r.data)...)).Stdout
	ours = testkit.RunHotbee(t, strings.Fields(line+" -i "+r.data)...).Stdout
	return strings.ReplaceAll(theirs, "(int)", ""), ours
}

// matches returns what a pattern finds, with single spaces.
func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile("(?m)"+pattern).FindAllString(text, -1) {
		found = append(found, strings.Join(strings.Fields(match), " "))
	}
	return found
}

// checkRows leaves out the order, which differs among equal rows.
func (r readers) checkRows(t *testing.T, flags, pattern string) {
	t.Helper()
	extra := "--no-group"
	if strings.Contains(flags, "--group") {
		extra = ""
	}
	theirs, ours := r.both(t, "report --stdio "+flags, extra)
	checkSame(t, sorted(matches(pattern, theirs)), sorted(matches(pattern, ours)))
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

const (
	// workRow is a row of the workload's own functions. A stray sample in the loader may be named otherwise by perf.
	workRow = `^ +[\d.]+% .*(work|nested\.cc).*`
	// leafPath is a path of -g flat that ends in leaf, from its value on.
	leafPath = `^ +[\d.]+%?\n +work::leaf\n(?: +(?:work::middle|main)\n)+`
)

func TestReportHasPerfsForms(t *testing.T) {
	data := recordNested(t)
	old, latest := readers{data, "perf"}, readers{data, "perf-new"}
	for name, check := range map[string]struct {
		readers
		flags, pattern string
	}{
		"group":     {old, "--group -n -g none -s sym", workRow},
		"hierarchy": {old, "--hierarchy -n -g none -s comm,dso,sym", `^ +[\d.]+% .*(work|nested).*`},
		"mangled":   {old, "--no-demangle -g none -s sym", workRow},
		"srcfile":   {old, "--no-children -g none -n -s srcfile", workRow},
		"time":      {old, "--no-children -g none -n -s time,sym", workRow},
		"quantum":   {old, "--no-children -g none -n -s time,sym --time-quantum 7ms", workRow},
		"symoff":    {latest, "--no-children -g none -n -s symoff", workRow},
		"max-stack": {old, "--max-stack 2 -g callee -s sym", `^ +[\d.]+% +[\d.]+% .*(work|\] main).*`},
		"flat":      {old, "--no-children -s sym -g flat,0", leafPath},
		"count":     {old, "--no-children -s sym -g flat,0,count", leafPath},
		"period":    {old, "--no-children -s sym -g folded,0,period", `^\d+ work::leaf;.*main;`},
		"inverted":  {old, "--no-children -s sym -g folded,0 -G", `^[\d.]+% \w+;main;work.*`},
		"verbose":   {old, "--no-children -g none -v -s dso", `^ +[\d.]+% +/.*/nested`},
	} {
		t.Run(name, func(t *testing.T) { check.checkRows(t, check.flags, check.pattern) })
	}
	t.Run("addresses", func(t *testing.T) {
		// perf gives the address of one of the function's samples, and hotbee its start.
		_, ours := old.both(t, "report --stdio -v -s sym -S work::leaf", "")
		_, offsets := old.both(t, "script -F ip,sym,symoff --max-stack 1", "")
		start := regexp.MustCompile(`0x(\w+) +\[\.\] work::leaf`).FindStringSubmatch(ours)
		sample := regexp.MustCompile(`(\w+) work::leaf\+0x(\w+)`).FindStringSubmatch(offsets)
		if start == nil || sample == nil || hex(t, start[1])+hex(t, sample[2]) != hex(t, sample[1]) {
			t.Errorf("the start %q does not fit the sample %q", start, sample)
		}
	})
	t.Run("tui", func(t *testing.T) {
		// Without a terminal, it prints what it would without the flag.
		_, ours := old.both(t, "report --tui", "")
		checkSame(t, []string{testkit.RunHotbee(t, "report", "-i", data).Stdout}, []string{ours})
	})
}

func TestBrowserOpensOnPerfsShares(t *testing.T) {
	data := recordNestedWith(t, "cpu-clock:u")
	// Both put the share with callees before that without.
	row := regexp.MustCompile(`([\d.]+%) +([\d.]+%) .*(work::\w+)`)
	firstScreen := func(program, lastDrawn string) (rows []string) {
		screen := testkit.NewTerminal(t)
		screen.Start("120", "20", "env", "HOME="+screen.Dir, program, "report", "--tui", "-f", "-i", data)
		for _, found := range row.FindAllStringSubmatch(screen.ScreenWith(lastDrawn), -1) {
			rows = append(rows, strings.Join(found[1:], " "))
		}
		return sorted(rows)
	}
	theirs := firstScreen(testkit.NeedTool(t, "perf"), "work::middle")
	checkSame(t, theirs, firstScreen(testkit.Hotbee(t), "q quit"))
}

func hex(t *testing.T, digits string) uint64 {
	t.Helper()
	value, err := strconv.ParseUint(digits, 16, 64)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestScriptHasPerfsForms(t *testing.T) {
	r := readers{recordNested(t), "perf"}
	for flags, pattern := range map[string]string{
		"--reltime -F time,event":                 `.+`,
		"--deltatime --ns -F time,event":          `.+`,
		"--no-demangle -F ip,sym":                 `.*work.*`,
		"--full-source-path -G -F ip,sym,srcline": `.*work.*\n.*`,
		"-S work::leaf,work::middle -F +srccode":  `.*\n\n\|.*`,
		"-D":                                      `0x\w+ \[0x\w+\]: PERF_RECORD_SAMPLE`,
	} {
		t.Run(flags, func(t *testing.T) {
			theirs, ours := r.both(t, "script "+flags, "")
			if flags == "-D" {
				// perf sorts the records, and hotbee keeps the order of the file.
				checkSame(t, distinct(matches(pattern, theirs)), distinct(matches(pattern, ours)))
			} else {
				checkSame(t, matches(pattern, theirs), matches(pattern, ours))
			}
		})
	}
}

// costs returns the share and the text of each instruction that has samples.
func costs(pattern, listing string) (found []string) {
	for _, match := range regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(listing, -1) {
		if match[1] != "0.00" {
			found = append(found, match[1]+" "+strings.Join(strings.Fields(match[2]), " "))
		}
	}
	return found
}

func TestAnnotateHasPerfsForms(t *testing.T) {
	r := readers{recordNested(t), "perf"}
	t.Run("stdio2", func(t *testing.T) {
		// perf rewrites operands here, so the mnemonics are compared. Its second share is the other event's.
		theirs, ours := r.both(t, "annotate --stdio2 work::leaf", "")
		checkSame(t, costs(`^ *([\d.]+) +[\d.]+ +(?:\w+:)? +[↑↓←→]? *(\w+)`, theirs),
			costs(`([\d.]+)% +\+0x\w+  (\w+)`, ours))
	})
	t.Run("intel", func(t *testing.T) {
		theirs, ours := r.both(t, "annotate --stdio -M intel work::leaf", "")
		checkSame(t, sorted(costs(`^ *([\d.]+) +[\d.]+ : +\w+: +(j\w+|[^#\n]*)`, theirs)),
			sorted(costs(`([\d.]+)% +\+0x\w+  (j\w+|.*)`, ours)))
	})
	t.Run("lines", func(t *testing.T) {
		// The loop's two lines have all but a stray sample, which perf may leave out.
		theirs, ours := r.both(t, "annotate --stdio -l work::leaf", "")
		want := costs(`^ +([\d.]+) +[\d.]+ (nested.cc:[78])$`, theirs)
		checkSame(t, distinct(want), distinct(costs(`^ +([\d.]+)%  (nested.cc:[78])`, ours)))
	})
	t.Run("dsos", func(t *testing.T) {
		for objects, isFound := range map[string]bool{"nested": true, "libc.so.6": false} {
			args := []string{"annotate", "--stdio", "-d", objects, "-i", r.data, "work::leaf"}
			theirs := testkit.Run(t, r.perf.Command(t, args...)).Stdout
			ours := testkit.Run(t, testkit.Command(t, args...)).Stdout
			if strings.Contains(theirs, "sink += i") != isFound || strings.Contains(ours, "sink += i") != isFound {
				t.Errorf("-d %s gives perf\n%s\nand hotbee\n%s", objects, theirs, ours)
			}
		}
	})
}
