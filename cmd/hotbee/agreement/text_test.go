package agreement

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"hotbee/internal/testkit"
)

// rows returns the groups of each match of a pattern, whose ^ and $ go by lines.
func rows(text, pattern string) [][]string {
	var all [][]string
	for _, match := range regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1:])
	}
	return all
}

func number(t *testing.T, text string) float64 {
	t.Helper()
	if strings.TrimSpace(text) == "" {
		return 0
	}
	value, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(text), ",", ""), 64)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func count(t *testing.T, text string) uint64 { return uint64(number(t, text)) }

// share turns a percentage of the subject back into samples.
func (s subject) share(t *testing.T, percent string) uint64 {
	var all uint64
	for _, samples := range s.want.only(inProgram, inUser) {
		all += samples
	}
	return uint64(number(t, percent)*float64(all)/100 + 0.5)
}

func overviewText(t *testing.T, s subject) facts {
	got := facts{}
	program := ""
	// A sample stands for a microsecond.
	for _, row := range rows(s.run(t, "report"), `^ +([\d.]+)% +([\d.]+) µs +(?:([\d,]+) +[\d.]+ ns +)?(\w+)`) {
		if s.share(t, row[0]) != count(t, row[1]) {
			t.Errorf("the share and the time disagree: %q", row)
		}
		if row[2] == "" {
			got.add(ownOf, program, row[3], count(t, row[1]))
			continue
		}
		program = row[3]
		got.add(inProgram, program, "", count(t, row[1]))
		got.add(runsOf, program, "", count(t, row[2]))
	}
	return got
}

// tableRow is a row of a table by program and by one more key.
type tableRow struct {
	Self, Total      uint64
	Prog, Func, Line string
}

func factsOfTables(byFunction, byLine []tableRow) facts {
	got := facts{}
	for _, row := range byFunction {
		switch {
		case !isProgram(row.Prog):
			got.add(inUser, "", row.Func, row.Self)
		case isBPF(row.Func):
			got.add(inProgram, row.Prog, "", row.Self)
			got.add(ownOf, row.Prog, row.Func, row.Self)
			got.add(totalOf, row.Prog, row.Func, row.Total)
		}
	}
	for _, row := range byLine {
		if isProgram(row.Prog) && strings.Contains(row.Line, ":") {
			got.add(onLine, row.Prog, row.Line, row.Self)
			got.add(throughLine, row.Prog, row.Line, row.Total)
		}
	}
	return got
}

func tablesText(t *testing.T, s subject) facts {
	read := func(key string) (table []tableRow) {
		text := s.run(t, "report", "--inline", "-t", "|", "--sort", "prog,"+key)
		for _, row := range rows(text, `^([\d.]+)%\|([\d.]+)%\|(.*)\|(.*)$`) {
			table = append(table, tableRow{s.share(t, row[1]), s.share(t, row[0]), row[2], row[3], row[3]})
		}
		return table
	}
	return factsOfTables(read("func"), read("srcline"))
}

func annotateText(t *testing.T, s subject) facts {
	got := facts{}
	for program := range runs {
		text := s.run(t, "annotate", "-n", program)
		got.add(inProgram, program, "", count(t, rows(text, `^\w+: (\d+) samples`)[0][0]))
		for _, row := range rows(text, `^([ \d]{8}) [ \d]{8} {9}(\w+)  `) {
			got.add(totalOf, program, row[1], count(t, row[0]))
		}
		// A row is a line's total, its own samples and its number, or else the name of a file.
		file := ""
		for _, row := range rows(text, `^(?:([ \d]{8}) [ \d]{8} +(\d+)(?: |$)| +(\S+):$)`) {
			if row[2] != "" {
				file = row[2]
			} else {
				got.add(throughLine, program, file+":"+row[1], count(t, row[0]))
			}
		}
	}
	return got
}

func scriptText(t *testing.T, s subject) facts {
	got := facts{}
	for sample := range strings.SplitSeq(strings.TrimSpace(s.run(t, "script", "--inline")), "\n\n") {
		var stack []frame
		for _, row := range slices.Backward(rows(sample, `^\s+[0-9a-f]+ (?:bpf_prog_[0-9a-f]*_)?(\w+)`)) {
			stack = append(stack, frame{name: row[0]})
		}
		got.addStack(stack, 1)
	}
	return got
}

func terminal(t *testing.T, s subject) facts {
	screen := testkit.NewTerminal(t)
	screen.Start("120", "40", append([]string{testkit.Hotbee(t)}, s.args("report")...)...)

	got := facts{}
	for _, row := range rows(screen.ScreenWith("Hottest lines"), `([\d.]+)%.* µs +([\d,]+) +[\d.]+ ns +(\w+)`) {
		got.add(inProgram, row[2], "", s.share(t, row[0]))
		got.add(runsOf, row[2], "", count(t, row[1]))
	}
	screen.Tmux("send-keys", "Enter")
	screen.ScreenWith("Function, with")
	for _, row := range rows(screen.ScreenWith("count++;"), `^.? *([\d.]+)% [^a-z]*([a-z][\w.:]+)`) {
		if isBPF(row[1]) {
			got.add(ownOf, "ingress", row[1], s.share(t, row[0]))
		} else {
			got.add(onLine, "ingress", row[1], s.share(t, row[0]))
		}
	}
	return got
}
