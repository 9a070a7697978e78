package html

import (
	"slices"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
	"hotbee/internal/view/sentence"
	"hotbee/internal/view/text"
)

// panel is a part of what a command prints.
type panel struct {
	Headline  string   `json:"headline"`
	Lines     []string `json:"lines"`
	IsWarning bool     `json:"isWarning"`
}

func newPanels(from []text.Panel) (panels []panel) {
	for _, part := range from {
		panels = append(panels, panel(part))
	}
	return panels
}

func resultPanels(options Options) (panels []panel) {
	for _, run := range options.Runs {
		parts := newPanels(text.RunPanels(run))
		for _, part := range parts {
			if len(options.Runs) > 1 {
				part.Headline = run.Name + " · " + part.Headline
			}
			panels = append(panels, part)
		}
	}
	for _, version := range options.Verified {
		panels = append(panels, newPanels(text.VerifyPanels(version))...)
	}
	return panels
}

// warningsOf leaves out a rejection that a panel explains.
func warningsOf(p *profile.Profile, options Options) []string {
	isInPanel := func(n profile.Notice) bool { return n.Kind == profile.VerifierVerdict && len(options.Verified) > 0 }
	return sentence.All(slices.DeleteFunc(slices.Clone(p.Warnings), isInPanel))
}

func notesOf(account *cost.Account, options Options) (notes []string) {
	// A command's result has its own notes. The advice for a recording names flags that it lacks.
	if len(options.Verified) == 0 && options.Subject == "" {
		notes = sentence.All(report.Advice(account))
	}
	for _, run := range options.Runs {
		notes = appendNew(notes, sentence.All(run.Notes))
	}
	for _, version := range options.Verified {
		notes = appendNew(notes, sentence.All(version.Notes))
	}
	return notes
}

func appendNew(sentences, more []string) []string {
	for _, sentence := range more {
		if !slices.Contains(sentences, sentence) {
			sentences = append(sentences, sentence)
		}
	}
	return sentences
}
