// Package checkup shows what a host allows, what it does not, and what would change that.
package checkup

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"hotbee/internal/view/term"
)

// Report is the result of hotbee doctor. Its JSON fields are an interface: add, never rename.
type Report struct {
	Kernel    string  `json:"kernel"`
	Arch      string  `json:"arch"`
	UID       int     `json:"uid"`
	Container *string `json:"container"`
	Lockdown  *string `json:"lockdown"`
	// CanProfileBPF says that every essential check passed, or at least did not fail.
	CanProfileBPF bool    `json:"can_profile_bpf"`
	Checks        []Check `json:"checks"`
}

// Check is one feature of the host.
type Check struct {
	Name      string  `json:"name"`
	Group     string  `json:"group"`
	Title     string  `json:"title"`
	Available *bool   `json:"available"` // nil if it could not be tried
	Essential bool    `json:"essential"` // to profiling BPF programs
	NeededFor string  `json:"needed_for"`
	Detail    *string `json:"detail"`
	Fix       *string `json:"fix"`
}

// Failed reports whether the feature is known to be missing.
func (c *Check) Failed() bool { return c.Available != nil && !*c.Available }

// withSudo is the one fix that is told once, at the end, since it usually cures many checks.
const withSudo = "run with sudo"

// WriteText prints a line for each check, with what to do under those that failed, and a verdict.
func (r *Report) WriteText(w io.Writer, style term.Style) error {
	var out strings.Builder
	out.WriteString(term.Clean(r.heading()) + "\n")
	width := 0
	for _, check := range r.Checks {
		width = max(width, len(check.Title))
	}
	for i, check := range r.Checks {
		if i == 0 || check.Group != r.Checks[i-1].Group {
			out.WriteString("\n" + style.Bold(check.Group) + "\n")
		}
		check.write(&out, width, style)
	}
	out.WriteString("\n" + style.Wrap(r.verdict(), "") + "\n")
	_, err := io.WriteString(w, out.String())
	return err
}

func (r *Report) heading() string {
	heading := fmt.Sprintf("Linux %s on %s, as user %d", r.Kernel, r.Arch, r.UID)
	if r.UID == 0 {
		heading = fmt.Sprintf("Linux %s on %s, as root", r.Kernel, r.Arch)
	}
	if r.Container != nil {
		heading += ", in a container (" + *r.Container + ")"
	}
	if r.Lockdown != nil {
		heading += ", locked down (" + *r.Lockdown + ")"
	}
	return heading
}

func (c *Check) write(out *strings.Builder, titleWidth int, style term.Style) {
	mark := style.Dim("?  ")
	if c.Failed() {
		mark = style.Warn("no ")
	} else if c.Available != nil {
		mark = style.Good("yes")
	}
	var notes []string
	if c.Detail != nil {
		notes = append(notes, *c.Detail)
	}
	if c.Failed() {
		notes = append(notes, "needed for: "+c.NeededFor)
	}
	if c.Fix != nil && *c.Fix != withSudo {
		notes = append(notes, "to change it: "+strings.TrimPrefix(*c.Fix, withSudo+", or "))
	}
	line := fmt.Sprintf("  %s  %-*s  ", mark, titleWidth, c.Title)
	indent := strings.Repeat(" ", len("  yes  ")+titleWidth+2)
	if style.Width > 0 {
		style.Width = max(style.Width-len(indent), 20)
	}
	for i, note := range notes {
		notes[i] = style.Wrap(term.Clean(note), "  ")
	}
	line += strings.ReplaceAll(strings.Join(notes, "\n"), "\n", "\n"+indent)
	out.WriteString(strings.TrimRight(line, " ") + "\n")
}

func (r *Report) verdict() string {
	var missing []string
	for _, check := range r.Checks {
		if check.Essential && check.Failed() {
			missing = append(missing, check.Title)
		}
	}
	verdict := "hotbee can profile BPF programs here."
	if !r.CanProfileBPF {
		verdict = "hotbee cannot profile BPF programs here without: " + strings.Join(missing, ", ") + "."
	}
	if slices.ContainsFunc(r.Checks, func(c Check) bool { return c.Fix != nil && strings.HasPrefix(*c.Fix, withSudo) }) {
		verdict += " Root has the capabilities that are missing: try 'sudo hotbee doctor'."
	}
	return verdict
}
