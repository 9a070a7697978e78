package jsonview

import (
	"slices"

	"hotbee/internal/profile"
	"hotbee/internal/view/sentence"
)

// notice lets a script tell warnings apart without reading their words.
type notice struct {
	Kind     profile.NoticeKind `json:"kind"`
	Programs []string           `json:"programs"`
	Text     string             `json:"text"`
}

func notices(lists ...[]profile.Notice) []notice {
	return mapList(slices.Concat(lists...), func(n profile.Notice) notice {
		names := mapList(n.Programs, func(program *profile.Program) string { return program.Name })
		return notice{n.Kind, slices.Compact(names), sentence.Of(n)}
	})
}

// Sentences words notices. The result is never nil.
func Sentences(lists ...[]profile.Notice) []string { return List(sentence.All(lists...)) }
