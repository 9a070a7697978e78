// Package sentence words notices, for every view alike. A sentence has no full stop, and its text may come from
// a recording: whoever shows it must clean or escape it.
package sentence

import (
	"slices"

	"hotbee/internal/base/wording"
	"hotbee/internal/profile"
)

// Of words one notice.
func Of(notice profile.Notice) string {
	text := word(&notice)
	if notice.Recording != "" {
		return notice.Recording + ": " + text
	}
	return text
}

// All words lists of notices, each sentence once.
func All(lists ...[]profile.Notice) []string {
	var sentences []string
	for _, notice := range slices.Concat(lists...) {
		if text := Of(notice); !slices.Contains(sentences, text) {
			sentences = append(sentences, text)
		}
	}
	return sentences
}

func word(n *profile.Notice) string {
	topics := []func(*profile.Notice) string{
		ofRecording, ofSeveral, ofTrace, ofCost, ofAnnotation, ofComparison, ofBehaviour, ofLive, ofVerifier,
		ofKernelCode, ofHints,
	}
	for _, topic := range topics {
		if text := topic(n); text != "" {
			return text
		}
	}
	return string(n.Kind)
}

// name returns one of the notice's names.
func name(n *profile.Notice, index int) string {
	if index >= len(n.Names) {
		return "?"
	}
	return n.Names[index]
}

// programs lists the names of the programs that the notice concerns.
func programs(n *profile.Notice) string {
	const shown = 3
	var names []string
	for _, program := range n.Programs {
		names = append(names, program.Name)
	}
	slices.Sort(names)
	return wording.List(slices.Compact(names), shown)
}
