package tui

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"hotbee/internal/view/term"
)

// screen is the model that both views share: the open pages, and the keys that work on any of them.
type screen struct {
	style  term.Style
	height int
	pages  []*page
	// actions work on every page, and help lists the keys that are particular to the view.
	actions []action
	help    []helpSection
	// corner is the text at the top right.
	corner   func() string
	warnings func() []string
	// suspends says that Ctrl-Z may stop the process.
	suspends bool

	typing  bool
	message string // until the next key
}

func newScreen(style term.Style) *screen {
	style.Width = 80
	return &screen{style: style, height: 24}
}

func (s *screen) page() *page { return s.pages[len(s.pages)-1] }

// show opens a page, or else says why there is none.
func (s *screen) show(p *page, err error) {
	if err != nil {
		s.message = term.Clean(err.Error())
	} else if p != nil {
		s.pages = append(s.pages, p)
	}
	s.refill()
}

func (s *screen) refill() { s.page().refill(s.style) }

func (s *screen) back() {
	if len(s.pages) == 1 {
		return
	}
	if closed := s.page().closed; closed != nil {
		closed()
	}
	s.pages = s.pages[:len(s.pages)-1]
	s.refill()
}

// Init implements tea.Model.
func (s *screen) Init() tea.Cmd { return nil }

// Update implements tea.Model.
func (s *screen) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		// A serial line has no size, and keeps the usual one.
		if message.Width > 0 && message.Height > 0 {
			s.style.Width, s.height = message.Width, message.Height
			s.refill()
		}
	case tea.PasteMsg:
		if s.typing {
			s.searchFor(s.page().search + term.Clean(message.Content))
		}
	case tea.KeyPressMsg:
		s.message = ""
		switch key := message.String(); {
		case key == "ctrl+c", key == "q" && !s.typing:
			return s, tea.Quit
		case key == "ctrl+z" && s.suspends:
			return s, tea.Suspend
		case key == "ctrl+l":
			return s, tea.ClearScreen
		case s.typing:
			s.edit(message)
		case !s.act(key) && !s.navigate(key):
			s.command(key)
		}
	}
	return s, nil
}

func (s *screen) act(key string) bool {
	for _, link := range s.page().selected().allLinks() {
		if link.key == key {
			s.follow(link.open)
			return true
		}
	}
	for _, action := range slices.Concat(s.page().actions, s.actions) {
		if action.key == key {
			action.do()
			s.refill()
			return true
		}
	}
	return false
}

// follow opens something of the selected row, and brings into sight what that unfolds.
func (s *screen) follow(open func() (*page, error)) {
	p := s.page()
	before := len(p.rows)
	p.wanted = p.selected().key
	s.show(open())
	if unfolded := len(p.rows) - before; unfolded > 0 {
		p.reveal(unfolded+1, s.layout().rows)
	}
}

func (s *screen) navigate(key string) bool {
	const sideways = 16
	p := s.page()
	screenful := max(s.layout().rows-1, 1)
	switch key {
	case "up", "k", "ctrl+p":
		p.move(-1)
	case "down", "j", "ctrl+n":
		p.move(1)
	case "pgup", "ctrl+b":
		p.move(-screenful)
	case "pgdown", "ctrl+f", "space":
		p.move(screenful)
	case "home", "g":
		p.move(-len(p.rows))
	case "end", "G":
		p.move(len(p.rows))
	case ">":
		p.shift += sideways
	case "<":
		p.shift = max(p.shift-sideways, 0)
	default:
		return false
	}
	return true
}

func (s *screen) command(key string) {
	p := s.page()
	switch r := p.selected(); key {
	case "enter", "right", "l":
		if r.open != nil {
			s.follow(r.open)
		}
	case "c", "C":
		if r.graph != nil {
			s.show(r.graph(key == "c"))
		}
	case "esc":
		if p.search != "" {
			s.searchFor("")
		} else {
			s.back()
		}
	case "left", "h", "backspace":
		s.back()
	case "/":
		s.typing = true
		s.searchFor("")
	case "n":
		s.nextMatch(1)
	case "N":
		s.nextMatch(-1)
	case "?", "f1":
		s.toggle(s.helpPage)
	case "w":
		s.toggle(s.notesPage)
	}
}

// toggle opens a page of prose in place of any other, or closes it if it is open.
func (s *screen) toggle(next func() *page) {
	was := s.page()
	if was.prose {
		s.back()
	}
	if p := next(); !was.prose || p.title != was.title {
		s.show(p, nil)
	}
}

func (s *screen) edit(key tea.KeyPressMsg) {
	search := []rune(s.page().search)
	switch key.String() {
	case "enter":
		s.typing = false
	case "esc":
		s.typing = false
		s.searchFor("")
	case "backspace", "ctrl+h":
		s.typing = len(search) > 0
		s.searchFor(string(search[:max(len(search)-1, 0)]))
	case "ctrl+u":
		s.searchFor("")
	default:
		if key.Text != "" {
			s.searchFor(string(search) + term.Clean(key.Text))
		} else {
			s.navigate(key.String())
		}
	}
}

func (s *screen) searchFor(text string) {
	p := s.page()
	p.search = text
	s.refill()
	if p.inPlace {
		p.findMatch(p.cursor, 1)
	}
}

func (s *screen) nextMatch(direction int) {
	if p := s.page(); p.search != "" && !p.findMatch(p.cursor+direction, direction) {
		s.message = "nothing matches " + p.search
	}
}
