package html

import (
	"slices"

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
		panels = append(panels, panel{Headline: part.Headline, Lines: part.Lines})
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

func appendNew(sentences, more []string) []string {
	for _, sentence := range more {
		if !slices.Contains(sentences, sentence) {
			sentences = append(sentences, sentence)
		}
	}
	return sentences
}
