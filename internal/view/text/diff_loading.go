package text

import (
	"bytes"
	"slices"
	"strings"

	"hotbee/internal/analysis/diff"
	"hotbee/internal/format/annex"
	"hotbee/internal/view/sentence"
	"hotbee/internal/view/term"
)

// loadHeadlines say how loading a later version differs, and why the verifier rejects it or works much harder.
func loadHeadlines(r *diff.Result, p *diff.Program, version int) (headlines []headline) {
	name := r.Versions[version].Name
	var changes []string
	for _, change := range p.LoadChanges(version) {
		changes = append(changes, sentence.LoadChange(change))
	}
	if len(changes) > 0 {
		headlines = append(headlines, headline{text: p.Name + ", loading " + name + ": " + strings.Join(changes, ", ")})
	}
	before, after := p.Verified(0), p.Verified(version)
	var details bytes.Buffer
	told := headline{text: p.Name + ", the causes in " + name + ":"}
	switch {
	case after == nil:
	case after.Verdict == annex.Rejected:
		told.text = p.Name + " is rejected in " + name + sentence.RejectedWhere(after)
		writeRejection(&details, term.Style{}, after, false)
		told.details = detailLines(&details)
		headlines = append(headlines, told)
	case before != nil && after.Processed > 2*before.Processed:
		writeCauses(&details, term.Style{}, after, false)
		told.details = detailLines(&details)
		if len(told.details) > 0 {
			headlines = append(headlines, told)
		}
	}
	return headlines
}

func detailLines(text *bytes.Buffer) (lines []string) {
	for line := range strings.Lines(text.String()) {
		if line != "\n" {
			lines = append(lines, strings.TrimPrefix(strings.TrimSuffix(line, "\n"), "  "))
		}
	}
	return lines
}

func verifierVerdict(p *diff.Program, version int) string {
	before, after := p.Verified(0), p.Verified(version)
	switch {
	case before.Verdict != after.Verdict && after.Verdict == annex.Accepted:
		return "no longer rejected"
	case after.Verdict == annex.Rejected:
		return "rejected"
	case after.Processed > before.Processed:
		return "more work for the verifier"
	case after.Processed < before.Processed:
		return "less work for the verifier"
	}
	return "as much work for the verifier"
}

func kernelsOf(r *diff.Result) string {
	var kernels []string
	for _, version := range r.Versions {
		kernels = append(kernels, version.Profile.Header.OSRelease)
	}
	return strings.Join(slices.Compact(kernels), ", ")
}
