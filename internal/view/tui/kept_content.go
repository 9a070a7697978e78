package tui

import (
	"slices"

	"hotbee/internal/view/term"
)

// keptContent lays a page out once for each style. There can be a hundred thousand rows, and a search asks for them
// at every key.
type keptContent struct {
	lay     func(term.Style) content
	made    content
	madeFor term.Style
}

// fill returns rows that the caller may change.
func (k *keptContent) fill(style term.Style) content {
	if k.made.heading == nil || style != k.madeFor {
		k.made = k.lay(style)
		k.madeFor = style
	}
	c := k.made
	c.rows = slices.Clone(c.rows)
	return c
}

func (k *keptContent) forget() { k.made = content{} }
