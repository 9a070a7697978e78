// Package srctrace shows the source lines that ran, in order and run by run. It takes plain
// steps, so it does not matter whether hardware or an instrumented program produced them.
package srctrace

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"hotbee/internal/profile"
	"hotbee/internal/view/jsonview"
	"hotbee/internal/view/term"
)

// Step says that some code of a line ran.
type Step struct {
	Function string
	// Line is the zero value where it is unknown, as in a helper.
	Line profile.SourceLine
	// Depth is the number of calls between the run's entry and the function.
	Depth int
	// Note, if set, makes the step a remark, such as that a part of the trace is missing.
	Note string
	// Instructions, if any, are shown under the line.
	Instructions []string
}

// Run is one execution of a program, or a stretch of code outside programs.
type Run struct {
	// Program is "" outside BPF. Number counts the program's runs from 1, and is 0 where it is unknown.
	Program string
	Number  int
	// About is more for the heading, such as which input this is.
	About string
	// Thread is nil, CPU is -1 and Time is 0 where they are unknown.
	Thread *profile.Thread
	CPU    int32
	Time   uint64
	// Continued says that the run's earlier steps were shown before, or are not known.
	Continued bool
	Steps     []Step
}

// Add appends a step, unless it only goes on with the line before. again says that control jumped back to get here.
func (r *Run) Add(step Step, again bool) {
	if n := len(r.Steps); n > 0 && !again && sameLine(&r.Steps[n-1], &step) {
		r.Steps[n-1].Instructions = append(r.Steps[n-1].Instructions, step.Instructions...)
		return
	}
	r.Steps = append(r.Steps, step)
}

func sameLine(a, b *Step) bool {
	sameLine := a.Line.Line == b.Line.Line && a.Line.File == b.Line.File
	return sameLine && a.Depth == b.Depth && a.Function == b.Function && a.Note == b.Note
}

// Options say how to show runs.
type Options struct {
	Style term.Style
	// Fold shows the lines of a loop once, with the number of times that they ran.
	Fold bool
	// JSON gives one object a line for each run, and never folds.
	JSON bool
}

// Printer shows runs.
type Printer struct {
	options Options
	// texts has the finished text of each line that was shown.
	texts map[profile.SourceLine]string
}

// New returns a printer.
func New(options Options) *Printer { return &Printer{options, map[profile.SourceLine]string{}} }

// Write shows a run.
func (p *Printer) Write(w io.Writer, run *Run) error {
	out, err := p.Append(nil, run)
	if err == nil {
		_, err = w.Write(out)
	}
	return err
}

// Append is Write to memory.
func (p *Printer) Append(out []byte, run *Run) ([]byte, error) {
	if p.options.JSON {
		return jsonview.AppendLine(out, newJSONRun(run))
	}
	out = append(out, p.options.Style.Bold(term.Clean(heading(run)))...)
	out = append(out, '\n')
	width := 0
	for i := range run.Steps {
		if step := &run.Steps[i]; i == 0 || step.Function != run.Steps[i-1].Function {
			width = max(width, 2*min(step.Depth, maxDepth)+min(len(step.Function), maxFunctionWidth))
		}
	}
	if p.options.Fold {
		width += 2
	}
	return append(p.appendSteps(out, run.Steps, "  ", width), '\n'), nil
}

// Longer names and deeper calls push their own line to the right, and not all others.
const maxFunctionWidth, maxDepth, locationWidth = 32, 8, 18

func heading(run *Run) string {
	text := cmp.Or(run.Program, "outside BPF programs")
	if run.Number > 0 {
		text += ", run " + strconv.Itoa(run.Number)
	}
	if run.Continued {
		text += " (continued)"
	}
	if run.About != "" {
		text += ": " + run.About
	}
	if run.Thread != nil {
		text += fmt.Sprintf(": %s %d", run.Thread.Comm, run.Thread.Tid)
	}
	if run.CPU >= 0 {
		text += fmt.Sprintf(" [%03d]", run.CPU)
	}
	if run.Time != 0 {
		text += fmt.Sprintf(" %d.%09d", run.Time/1e9, run.Time%1e9)
	}
	return text
}

func (p *Printer) appendSteps(out []byte, steps []Step, margin string, width int) []byte {
	for len(steps) > 0 {
		length, times := 1, 1
		if p.options.Fold {
			length, times = longestLoop(steps)
		}
		if times > 1 {
			out = fmt.Appendf(out, "%s%s\n", margin, p.options.Style.Bold("┌ "+term.Count(times)+" times"))
			out = p.appendSteps(out, steps[:length], margin+"│ ", width-2)
			out = append(out, margin...)
			out = append(out, "└\n"...)
		} else {
			out = p.appendStep(out, &steps[0], margin, width)
		}
		steps = steps[length*times:]
	}
	return out
}

// longestLoop finds the repeated steps at the start that cover the most.
func longestLoop(steps []Step) (length, times int) {
	const maxBody = 512
	length, times = 1, 1
	for body := 1; body <= min(maxBody, len(steps)/2); body++ {
		if body%length == 0 && 2*body <= length*times {
			continue // the same loop, taken several rounds at a time
		}
		same := 0
		for body+same < len(steps) && sameLine(&steps[same], &steps[body+same]) &&
			len(steps[same].Instructions) == len(steps[body+same].Instructions) {
			same++
		}
		// Folding costs two lines, so it must save more.
		if count := 1 + same/body; body*(count-1) > 2 && body*count > length*times {
			length, times = body, count
		}
		if times > 1 && body+same == len(steps) {
			break
		}
	}
	return length, times
}

const blanks = "                                                                "

func (p *Printer) appendStep(out []byte, step *Step, margin string, width int) []byte {
	indent := blanks[:2*min(max(step.Depth, 0), len(blanks)/2)]
	out = append(out, margin...)
	out = append(out, indent...)
	if step.Note != "" {
		out = append(out, p.options.Style.Warn("["+term.Clean(step.Note)+"]")...)
		return append(out, '\n')
	}
	out = append(out, term.Clean(step.Function)...)
	if step.Line.File != "" {
		out = append(out, blanks[:min(max(width-len(indent)-len(step.Function), 0), len(blanks))]...)
		text, known := p.texts[step.Line]
		if !known {
			location := p.options.Style.Dim(fmt.Sprintf("%-*s", locationWidth, term.Clean(step.Line.String())))
			text = strings.TrimRight("  "+location+" "+term.CleanSource(strings.TrimSpace(step.Line.Text)), " ")
			p.texts[step.Line] = text
		}
		out = append(out, text...)
	}
	out = append(out, '\n')
	for _, instruction := range step.Instructions {
		out = append(out, margin...)
		out = append(out, indent...)
		out = append(out, p.options.Style.Dim("    "+term.Clean(instruction))...)
		out = append(out, '\n')
	}
	return out
}
