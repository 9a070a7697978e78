package tui

import (
	"slices"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/format/isa"
)

// mostLanes keeps the code on the screen. A jump that finds no lane only shows its direction.
const mostLanes = 6

// arrows draws the jumps within a function in a margin. Instructions go by their index.
type arrows struct {
	// targets has where each jump leads.
	targets map[int]int
	// lanes, the innermost first, have the arrow that passes each instruction, or nil.
	lanes [][]*arrow
}

// arrow joins all jumps to one target.
type arrow struct{ first, last, target int }

func newArrows(natives []annotate.Native) *arrows {
	indexOf := map[uint64]int{}
	for i := range natives {
		indexOf[natives[i].Addr] = i
	}
	a := &arrows{targets: map[int]int{}}
	byTarget := map[int]*arrow{}
	var all []*arrow
	for i := range natives {
		target, isInside := indexOf[natives[i].Target]
		if !isInside || natives[i].Class != isa.Jump && natives[i].Class != isa.CondJump {
			continue
		}
		a.targets[i] = target
		if byTarget[target] == nil {
			byTarget[target] = &arrow{target, target, target}
			all = append(all, byTarget[target])
		}
		joined := byTarget[target]
		joined.first, joined.last = min(joined.first, i), max(joined.last, i)
	}
	slices.SortStableFunc(all, func(x, y *arrow) int { return (x.last - x.first) - (y.last - y.first) })
	for _, shortest := range all {
		a.place(shortest, len(natives))
	}
	return a
}

func (a *arrows) place(next *arrow, length int) {
	for lane := range mostLanes {
		if lane == len(a.lanes) {
			a.lanes = append(a.lanes, make([]*arrow, length))
		}
		span := a.lanes[lane][next.first : next.last+1]
		if !slices.ContainsFunc(span, func(taken *arrow) bool { return taken != nil }) {
			for i := range span {
				span[i] = next
			}
			return
		}
	}
}

func (a *arrows) jumpsFrom(index int) bool {
	_, jumps := a.targets[index]
	return jumps
}

// above is the margin of a row of source that stands before an instruction.
func (a *arrows) above(index int) (margin string) {
	for _, lane := range slices.Backward(a.lanes) {
		if passing := lane[index]; passing != nil && passing.first < index {
			margin += "│"
		} else {
			margin += " "
		}
	}
	return margin + "   "
}

// beside is the margin of an instruction. It ends in a head if that is a target, and in a jump's direction.
func (a *arrows) beside(index int) (margin string) {
	target, jumps := a.targets[index]
	fill, head := " ", " "
	for _, lane := range slices.Backward(a.lanes) {
		passing := lane[index]
		switch {
		case passing == nil:
			margin += fill
		case passing.target == index || jumps && passing.target == target:
			margin += passing.corner(index)
			fill = "─"
		default:
			margin += "│"
		}
		if passing != nil && passing.target == index {
			head = "▸"
		}
	}
	if head == " " {
		head = fill
	}
	switch {
	case !jumps:
		return margin + head + "  "
	case target > index:
		return margin + head + "↓ "
	}
	return margin + head + "↑ "
}

func (a *arrow) corner(index int) string {
	switch index {
	case a.first:
		return "┌"
	case a.last:
		return "└"
	}
	return "├"
}
