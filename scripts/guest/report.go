package main

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// packageMark starts the line on the console before each package's tests.
const packageMark = "### "

type tally struct{ passed, failed, skipped int }

func (t *tally) add(other tally) {
	t.passed += other.passed
	t.failed += other.failed
	t.skipped += other.skipped
}

func (t tally) String() string {
	return fmt.Sprintf("%d passed, %d failed, %d skipped", t.passed, t.failed, t.skipped)
}

var verdictLine = regexp.MustCompile(`(?m)^ *--- (PASS|FAIL|SKIP): (\S+) \(([\d.]+)s\)`)

// slowSeconds is the time above which a test is named, so that the suite's growth shows.
const slowSeconds = 10

// report sums up one boot, and shows the console of the packages that failed.
func report(w io.Writer, machine, console string, took time.Duration, err error) tally {
	var t tally
	var notes strings.Builder
	for _, verdict := range verdictLine.FindAllStringSubmatch(console, -1) {
		switch verdict[1] {
		case "PASS":
			t.passed++
		case "FAIL":
			t.failed++
		case "SKIP":
			t.skipped++
		}
		if seconds, _ := strconv.ParseFloat(verdict[3], 64); verdict[1] != "PASS" || seconds > slowSeconds {
			fmt.Fprintf(&notes, "\t%s %s (%.0fs)\n", strings.Replace(verdict[1], "PASS", "slow", 1), verdict[2], seconds)
		}
	}
	outcome := "ok  "
	if err != nil {
		outcome = "FAIL"
		t.failed = max(t.failed, 1)
		for section := range strings.SplitSeq(console, packageMark) {
			if !strings.Contains(section, "\nPASS\n") || strings.Contains(section, "Kernel panic") {
				fmt.Fprint(w, section)
			}
		}
		fmt.Fprintf(&notes, "\t%v\n", err)
	}
	fmt.Fprintf(w, "%s\t%s\t%s\t%.0fs\n%s", outcome, machine, t, took.Seconds(), notes.String())
	return t
}
