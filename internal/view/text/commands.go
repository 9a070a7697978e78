package text

import (
	"fmt"
	"strings"

	"hotbee/internal/analysis/diff"
	"hotbee/internal/view/term"
)

// CommandHeadlines say which command is which, and how their times compare. They are not clean yet.
func CommandHeadlines(r *diff.Result) (names, verdicts []string) {
	c := r.Commands
	if c == nil {
		return nil, nil
	}
	for _, v := range r.Versions {
		if v.Command.Beside != "" {
			names = append(names, v.Name+": with "+v.Command.Beside)
		} else if v.Name != v.Command.Line {
			names = append(names, v.Name+": "+v.Command.Line)
		}
	}
	times := []*diff.Program{c.Wall, c.CPU}
	if len(r.Versions) == 1 {
		for _, p := range times {
			mean := p.Costs[0]
			verdicts = append(verdicts, p.Name+": "+term.Duration(mean.Value)+" ± "+term.Duration(mean.Margin()))
		}
	}
	for version := 1; version < len(r.Versions); version++ {
		for _, p := range times {
			verdicts = append(verdicts, changeHeadline(p, version, r.Versions[version].Name, "per run"))
		}
		if percent, known := c.Explained(version); known {
			const text = "BPF programs, their helpers and the ways to them take %s more, which is %.0f%% of the added CPU time"
			verdicts = append(verdicts, fmt.Sprintf(text, term.Duration(max(c.BPF.Changes[version-1].Delta, 0)), percent))
		}
	}
	return names, verdicts
}

// overheadsGrid has no rows unless a command ran beside an agent.
func overheadsGrid(r *diff.Result, options DiffOptions) *grid {
	g := newGrid(r, true, "Kind", "Name")
	for _, overhead := range r.Commands.Overheads {
		if options.All || overhead.Peak() >= notableShare/4*r.Commands.BPF.Peak() {
			g.add(&overhead.Row, diff.Nanoseconds, string(overhead.Kind), overhead.Name)
		}
	}
	return g
}

// commandsText goes before the programs. It is "" unless the versions are commands.
func commandsText(style term.Style, r *diff.Result, options DiffOptions) string {
	if r.Commands == nil {
		return ""
	}
	var out strings.Builder
	names, verdicts := CommandHeadlines(r)
	for _, name := range names {
		out.WriteString(style.Wrap(term.Clean(name), "  ") + "\n")
	}
	if len(names) > 0 {
		out.WriteString("\n")
	}
	for _, verdict := range verdicts {
		out.WriteString(style.Bold(style.Wrap(term.Clean(verdict), "  ")) + "\n")
	}
	if overheads := overheadsGrid(r, options); len(overheads.rows) > 0 {
		out.WriteString("\n")
		_ = overheads.table(style).Write(&out, style) // writing to a buffer cannot fail
	}
	return out.String() + "\n"
}

func writeCommandsMarkdown(out *strings.Builder, r *diff.Result, options DiffOptions) {
	if r.Commands == nil {
		return
	}
	names, verdicts := CommandHeadlines(r)
	for _, name := range names {
		out.WriteString(markdownText(name) + "\n\n")
	}
	for _, verdict := range verdicts {
		out.WriteString("**" + markdownText(verdict) + "**\n\n")
	}
	if overheads := overheadsGrid(r, options); len(overheads.rows) > 0 {
		overheads.writeMarkdown(out, 1)
	}
}

// commandsLegend is a sentence that ends in a space.
func commandsLegend(r *diff.Result) string {
	runs := term.Plural(len(r.Versions[0].Command.Runs), "run")
	switch {
	case len(r.Versions) == 1:
		return "Means of " + runs + ". "
	case r.Interleaved:
		return "The commands took turns, for " + runs + " each. "
	}
	return "Not all commands took turns, so a machine that changed its speed passes for a change. "
}

// allCodeHeadline gives no verdict of its own: the CPU time has that.
func allCodeHeadline(p *diff.Program, version int, name string) string {
	before := Amount(p.Costs[0].Value, p.Unit)
	after := Amount(p.Costs[version].Value, p.Unit)
	headline := fmt.Sprintf("%s: %s → %s of samples per run in %s", p.Name, before, after, name)
	if causes := p.Causes[version-1]; len(causes) > 0 {
		headline += ", with most of the change in " + causes[0]
	}
	return headline
}

// singleHeadline is for a benchmark of one command.
func singleHeadline(p *diff.Program) string {
	mean := p.Costs[0]
	return fmt.Sprintf("%s: %s ± %s %s", p.Name, Amount(mean.Value, p.Unit), Amount(mean.Margin(), p.Unit), PerWhat(p))
}

// PerWhat says what a program's costs are for, such as "per run".
func PerWhat(p *diff.Program) string {
	switch {
	case len(p.RunsOf()) > 0:
		return "per run of " + strings.Join(p.RunsOf(), " or ")
	case p.PerRun:
		return "per run"
	case p.PerCommand:
		return "per run of the command"
	}
	return "in total"
}
