package tui

import (
	"cmp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"hotbee/internal/view/term"
)

// page is a list of rows with a cursor. All its text is clean, and may be coloured.
type page struct {
	title string
	// fill makes the content for a style, which has the width. It runs again after every change.
	fill    func(style term.Style) content
	actions []action
	// inPlace makes a search move among the rows. Otherwise it hides those that do not match.
	inPlace bool
	// prose has no cursor, and only scrolls.
	prose bool
	// closed, if set, is called when the user leaves the page.
	closed func()

	content
	search string
	// wanted is the key of the row that the cursor follows through changes.
	wanted               string
	cursor, first, shift int
	drawn                bool
}

type content struct {
	heading []string
	columns string
	rows    []row
	// empty stands in for the rows if there are none.
	empty string
	// enter says what Enter does.
	enter string
	notes []string
}

type row struct {
	// key identifies the row within its page. The cursor passes over a row that has none.
	key string
	// numbers stay in place while text scrolls sideways. A search looks at text, and at hidden.
	numbers, text, hidden string
	// name is a function's in text. It gives way where the row is too long, unless that is scrolled sideways.
	name string
	// heat ranks the row among the page's hot spots, if it is not 0.
	heat float64
	// open, graph and detail may be nil. Where open only changes its own page, it returns no other.
	open   func() (*page, error)
	graph  func(callers bool) (*page, error)
	detail func(style term.Style) []string
	// links, which may be nil too, are the row's own keys.
	links func() []link
}

// link is a key that opens a page, or changes the present one and returns none.
type link struct {
	key, label string
	open       func() (*page, error)
}

func (r *row) allLinks() []link {
	if r.links == nil {
		return nil
	}
	return r.links()
}

// action is a key that a page or a whole view adds.
type action struct {
	key string
	// label stands in the bottom line, unless it is "".
	label string
	do    func()
}

func (r *row) matches(search string) bool {
	return search != "" && strings.Contains(strings.ToLower(ansi.Strip(r.text)+"\n"+r.hidden), strings.ToLower(search))
}

func (p *page) refill(style term.Style) {
	p.content = p.fill(style)
	if p.search != "" && !p.inPlace {
		p.rows = slices.DeleteFunc(p.rows, func(r row) bool { return r.key == "" || !r.matches(p.search) })
		p.empty = "Nothing matches. Esc clears the search."
	}
	if at := slices.IndexFunc(p.rows, func(r row) bool { return p.wanted != "" && r.key == p.wanted }); at >= 0 {
		// Where rows came or went above it, the row stays at its place on the screen.
		p.first += at - p.cursor
		p.cursor = at
	} else {
		p.place(p.cursor, 1)
	}
}

// selected is the row under the cursor, or a blank one.
func (p *page) selected() *row {
	if p.prose || p.cursor >= len(p.rows) {
		return &row{}
	}
	return &p.rows[p.cursor]
}

// place puts the cursor on the nearest row that can have it, looking in one direction first.
func (p *page) place(at, direction int) {
	at = max(min(at, len(p.rows)-1), 0)
	p.cursor = at
	for _, step := range []int{direction, -direction} {
		for i := at; 0 <= i && i < len(p.rows); i += step {
			if p.rows[i].key != "" {
				p.cursor = i
				return
			}
		}
	}
}

func (p *page) move(by int) {
	if p.prose {
		p.first += by
		return
	}
	direction := 1
	if by < 0 {
		direction = -1
	}
	p.place(p.cursor+by, direction)
	p.wanted = p.selected().key
}

// findMatch moves to the first match from a row on, round the end, and reports whether there is one.
func (p *page) findMatch(from, direction int) bool {
	for i := range p.rows {
		at := (from + i*direction + len(p.rows)) % len(p.rows)
		if r := &p.rows[at]; (r.key != "" || p.prose) && r.matches(p.search) {
			p.cursor = at
			p.wanted = r.key
			if p.prose {
				p.first = at
			}
			return true
		}
	}
	return false
}

// nextHot moves to the next hot spot in the order of their heat, or to the hottest from anywhere else.
func (p *page) nextHot(direction int) {
	var hot []int
	for i := range p.rows {
		if p.rows[i].heat > 0 {
			hot = append(hot, i)
		}
	}
	if len(hot) == 0 {
		return
	}
	slices.SortStableFunc(hot, func(a, b int) int { return cmp.Compare(p.rows[b].heat, p.rows[a].heat) })
	next := 0
	if at := slices.Index(hot, p.cursor); at >= 0 {
		next = (at + direction + len(hot)) % len(hot)
	}
	p.move(hot[next] - p.cursor)
}

// reveal scrolls so that some rows below the cursor are in sight, as far as the cursor stays so.
func (p *page) reveal(below, height int) {
	p.first = max(p.first, p.cursor+below-height+1)
}

// scroll chooses the first row so that the cursor is in sight, with some rows around it.
func (p *page) scroll(height int) {
	if !p.prose {
		margin := min(3, (height-1)/2)
		if !p.drawn || p.cursor < p.first-height/2 || p.cursor > p.first+height+1 {
			p.first = p.cursor - height/2
			p.drawn = true
		}
		p.first = max(min(p.first, p.cursor-margin), p.cursor+margin-height+1)
	}
	p.first = max(min(p.first, len(p.rows)-height), 0)
}

// rewind puts the cursor on the first row, and forgets which row it was following.
func (p *page) rewind() {
	p.cursor = 0
	p.wanted = ""
}
