package tui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"hotbee/internal/view/term"
)

// layout shares the screen's height out. As it shrinks, the detail goes first, then the notes and the heading.
type layout struct {
	above, below []string
	rows         int
}

func (s *screen) layout() layout {
	const leastRows, leastDetail = 5, 4
	p := s.page()
	above := []string{s.titleBar()}
	notices := s.notices()
	if s.height >= 12 {
		for _, line := range p.heading {
			above = append(above, " "+line)
		}
		above = append(above, "")
	}
	if p.columns != "" {
		above = append(above, " "+s.style.Dim(p.columns))
	}
	below := append(notices, s.bottomLines()...)
	free := s.height - len(above) - len(below)
	if detail := p.selected().detail; detail != nil && free >= leastRows+leastDetail {
		// The detail has what the rows leave, and a third at least. Its size never depends on the row.
		height := min(max(free-len(p.rows)-1, free/3+1, leastDetail), free-leastRows)
		lines := make([]string, height)
		copy(lines, detail(s.style))
		for i := range lines {
			lines[i] = " " + lines[i]
		}
		lines[0] = s.rule(lines[0])
		below = append(lines, below...)
		free = free - height
	}
	return layout{above, below, max(free, 1)}
}

// View implements tea.Model.
func (s *screen) View() tea.View {
	p := s.page()
	l := s.layout()
	p.scroll(l.rows)
	body := make([]string, l.rows)
	for i := range body[:min(l.rows, len(p.rows)-p.first)] {
		body[i] = s.drawRow(p.first + i)
	}
	if len(p.rows) == 0 {
		copy(body, wrap(s.style, " ", p.empty))
	}
	lines := slices.Concat(l.above, body, l.below)
	lines = lines[:min(len(lines), s.height)]
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, s.style.Width, "…")
	}
	view := tea.NewView(strings.Join(lines, "\n"))
	view.AltScreen = true
	return view
}

func (s *screen) drawRow(index int) string {
	p := s.page()
	r := &p.rows[index]
	text := r.text
	if p.shift == 0 {
		text = fitName(text, r.name, s.style.Width-1-ansi.StringWidth(r.numbers))
	}
	if p.inPlace && r.matches(p.search) {
		text = underline(ansi.Strip(text), p.search)
	}
	if p.shift > 0 {
		text = ansi.TruncateLeft(text, p.shift, "")
	}
	if p.prose || index != p.cursor {
		return " " + r.numbers + text
	}
	return reverse(pad(">"+ansi.Strip(r.numbers+text), s.style.Width))
}

// titleBar shows the way to the page. If that is too long, its start gives way.
func (s *screen) titleBar() string {
	var titles []string
	for _, p := range s.pages {
		titles = append(titles, p.title)
	}
	corner := ansi.Truncate(s.corner(), s.style.Width/2, "…")
	way := strings.Join(titles, " › ")
	room := max(s.style.Width-ansi.StringWidth(corner)-4, 1)
	if excess := ansi.StringWidth(way) - room; excess > 0 {
		way = ansi.TruncateLeft(way, excess+1, "…")
	}
	return reverse(" " + pad(way, room) + "  " + corner + " ")
}

func (s *screen) rule(title string) string {
	rest := max(s.style.Width-ansi.StringWidth(title)-2, 0)
	return s.style.Dim("─") + title + " " + s.style.Dim(strings.Repeat("─", rest))
}

// notices keeps the first warning and the first note in sight on every page.
func (s *screen) notices() (lines []string) {
	p := s.page()
	if p.prose {
		return nil
	}
	most := min(s.height/12, 3)
	for _, kind := range s.noticeKinds(p) {
		if len(kind.sentences) == 0 || most == 0 && len(lines) > 0 {
			continue
		}
		label := kind.label
		if len(kind.sentences) > 1 {
			label += fmt.Sprintf(" 1 of %d", len(kind.sentences))
		}
		wrapped := labelled(s.style, label, kind.sentences[0])
		if kept := max(most, 1); len(wrapped) > kept {
			wrapped = wrapped[:kept]
			wrapped[kept-1] = ansi.Truncate(wrapped[kept-1], s.style.Width-2, "") + " …"
		}
		lines = append(lines, wrapped...)
	}
	return lines
}

type noticeKind struct {
	label     string
	sentences []string
}

func (s *screen) noticeKinds(p *page) []noticeKind {
	return []noticeKind{{"Warning", s.warnings()}, {"Note", p.notes}}
}

// bottomLines are the search that is being typed, a message, or as many keys as fit.
func (s *screen) bottomLines() []string {
	p := s.page()
	if s.typing {
		line := " /" + p.search + reverse(" ")
		if p.search != "" {
			found := slices.DeleteFunc(slices.Clone(p.rows), func(r row) bool { return !r.matches(p.search) })
			line += s.style.Dim("  " + term.Plural(len(found), "row"))
		}
		return []string{line}
	}
	if s.message != "" {
		lines := wrap(s.style, " ", s.message)
		for i := range lines {
			lines[i] = s.style.Bold(lines[i])
		}
		return lines[:min(len(lines), max(s.height/4, 1))]
	}
	hint := func(key, label string) string { return " " + s.style.Bold(key) + " " + s.style.Dim(label) + " " }
	end := hint("?", "help") + hint("q", "quit")
	line := ""
	for _, action := range s.hints() {
		if next := line + hint(action.key, action.label); action.label != "" && ansi.StringWidth(next+end) <= s.style.Width {
			line = next
		}
	}
	return []string{line + end}
}

// hints are the keys that do something here, the most useful first.
func (s *screen) hints() (hints []action) {
	p := s.page()
	add := func(applies bool, key, label string) {
		if applies {
			hints = append(hints, action{key: key, label: label})
		}
	}
	add(p.search != "", "Esc", "clear /"+p.search)
	add(p.search != "" && p.inPlace, "n", "next")
	add(p.selected().open != nil, "Enter", p.enter)
	add(p.search == "" && len(s.pages) > 1, "Esc", "back")
	if p.prose {
		return append(hints, action{key: "↑↓", label: "scroll"})
	}
	add(len(s.warnings())+len(p.notes) > 0, "w", "notes")
	hints = slices.Concat(hints, p.actions, s.actions)
	add(p.selected().graph != nil, "c", "callers")
	add(p.search == "", "/", "search")
	for _, link := range p.selected().allLinks() {
		add(link.label != "", link.key, link.label)
	}
	for i := range hints {
		hints[i].key = strings.Replace(hints[i].key, "tab", "Tab", 1)
	}
	return hints
}
