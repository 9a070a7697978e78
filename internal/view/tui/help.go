package tui

import (
	"slices"

	"hotbee/internal/view/term"
)

type helpSection struct {
	title string
	// entries are a key or a term, and its meaning.
	entries [][2]string
}

var (
	movingHelp = helpSection{"Everywhere", [][2]string{
		{"↑ ↓  j k", "move; also PgUp, PgDn, Home and End, and < > to scroll sideways"},
		{"Enter  →", "open the row; Esc or ← goes back"},
		{"c  C", "the callers of the row's function, or what it calls"},
		{"/", "search; n and N go to the next and the previous match"},
		{"w", "read all notes and warnings"},
		{"q", "quit"},
	}}
	sourceHelp = helpSection{"In source code", [][2]string{
		{"Enter", "show or hide the line's instructions"},
		{"a  b", "show or hide all machine code, or all BPF instructions"},
		{"Tab", "go to the next hottest line; Shift-Tab goes back"},
		{"t", "show counts, or shares"},
		{"o", "show the machine code in its own order, where Enter follows a jump"},
		{"Total  Self", "with and without the functions that the line calls"},
		{"|", "runs with interrupts off, where a timer cannot sample"},
		{"[deferred]", "time spent earlier, with interrupts off, and sampled here"},
	}}
)

func (s *screen) helpPage() *page {
	return &page{title: "help", prose: true, inPlace: true, fill: func(style term.Style) (c content) {
		const indent = "               "
		for _, section := range slices.Concat([]helpSection{movingHelp}, s.help, []helpSection{sourceHelp}) {
			c.rows = append(c.rows, row{text: style.Bold(section.title)})
			for _, entry := range section.entries {
				for i, line := range wrap(style, indent, entry[1]) {
					if i == 0 {
						line = "  " + style.Good(pad(entry[0], len(indent)-2)) + line[len(indent):]
					}
					c.rows = append(c.rows, row{text: line})
				}
			}
			c.rows = append(c.rows, row{})
		}
		c.rows = c.rows[:len(c.rows)-1]
		return c
	}}
}

// notesPage has in full what the page below it shows the start of. It stays as it is while it is read.
func (s *screen) notesPage() *page {
	kinds := s.noticeKinds(s.page())
	return &page{title: "notes", prose: true, inPlace: true, fill: func(style term.Style) content {
		c := content{empty: "Nothing was lost, and there are no notes on this page."}
		for _, kind := range kinds {
			for _, sentence := range kind.sentences {
				for _, line := range labelled(style, kind.label, sentence) {
					c.rows = append(c.rows, row{text: line[1:]})
				}
				c.rows = append(c.rows, row{})
			}
		}
		return c
	}}
}
