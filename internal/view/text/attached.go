package text

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"hotbee/internal/analysis/runcost"
	"hotbee/internal/view/term"
)

const loadDependent = "Counts that depend on the machine's load"

// Attached prints what each of a version's programs cost on its hook, and then what holds for them all.
func Attached(w io.Writer, style term.Style, r *runcost.TestRun, all bool) error {
	// Writing to a buffer cannot fail.
	var out bytes.Buffer
	for _, part := range r.Attached {
		writeAttachedProgram(&out, style, part)
		out.WriteString("\n")
	}
	writeAttachedBasis(&out, style, r)
	writeBuffers(&out, style, r.Buffers)
	if r.IsExact() {
		writeCoverage(&out, style, runcost.CoverageOf(&r.TestRun.Exact), all)
	}
	_ = Notes(&out, style, "Note", r.Notes)
	_, err := out.WriteTo(w)
	return err
}

func writeAttachedBasis(out *bytes.Buffer, style term.Style, r *runcost.TestRun) {
	input := term.Clean(r.TestRun.Input)
	switch {
	case r.CountsDependOnLoad():
		fmt.Fprintln(out, style.Wrap(loadDependent+", for "+input+".", ""))
	case r.IsExact():
		fmt.Fprintln(out, style.Wrap("Exact, for "+input+".", ""))
	default:
		timing := fmt.Sprintf("Timed on %s, which adds %s to each run.", input, term.Duration(r.Harness))
		fmt.Fprintln(out, style.Wrap(strings.TrimSpace(timing+" "+attachedCosts([]runcost.Version{r.Version})), ""))
	}
}

func writeAttachedProgram(out *bytes.Buffer, style term.Style, part *runcost.TestRun) {
	writeAttachedHead(out, style, part)
	writeRunFunctions(out, style, part.Program)
	writeRunLines(out, style, part.Program)
	if part.IsExact() {
		writeHelperCalls(out, style, part)
	}
}

func writeAttachedHead(out *bytes.Buffer, style term.Style, part *runcost.TestRun) {
	if part.IsExact() {
		writeCountHeadline(out, style, part)
	} else {
		writeRunHeadline(out, style, part.Program)
	}
	attachment := part.Attachment()
	fmt.Fprintln(out, style.Wrap(term.Plural(attachment.Runs, "run")+" on "+term.Clean(attachment.Hook)+".", ""))
	if attachment.Decides {
		writeVerdicts(out, style, part.Verdicts)
	}
}

// attachedCosts says what is known of the versions' shares of the command, and of the hooks' own cost. It is clean.
func attachedCosts(versions []runcost.Version) string {
	var shares, sentences []string
	for _, v := range versions {
		share, known := v.CommandShare()
		if known && len(versions) > 1 {
			shares = append(shares, verdictShare(share)+" with "+term.Clean(v.Name))
		} else if known {
			shares = append(shares, verdictShare(share))
		}
	}
	if len(shares) > 0 {
		sentences = append(sentences, "BPF's share of the command's CPU time is "+strings.Join(shares, ", ")+".")
	}
	if perHit, known := versions[0].HookCost(); known {
		sentences = append(sentences, "The hook itself takes about "+term.Duration(perHit)+" more per run.")
	}
	return strings.Join(sentences, " ")
}
