package term

import (
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// Style says what an output can show. The zero Style is plain text of any width.
type Style struct {
	Colour bool
	Width  int // columns, or 0 where lines are never cut
	// MarksCells leaves the layout of tables to a page. Each cell then follows \t, or \v if it is aligned right.
	MarksCells bool
}

// FileOf returns w as a file, or the terminal that it stands in for, as a pager does.
func FileOf(w io.Writer) (file *os.File, ok bool) {
	if standIn, ok := w.(interface{ Terminal() *os.File }); ok {
		return standIn.Terminal(), true
	}
	file, ok = w.(*os.File)
	return file, ok
}

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	file, ok := FileOf(w)
	return ok && term.IsTerminal(int(file.Fd()))
}

// StyleOf uses colour and a width only on a terminal, and honours NO_COLOR.
func StyleOf(w io.Writer) Style {
	file, ok := FileOf(w)
	if !ok || !IsTerminal(w) {
		return Style{}
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		width = 0
	}
	return Style{Colour: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb", Width: width}
}

func (s Style) paint(code, text string) string {
	if !s.Colour || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Bold marks headings and names.
func (s Style) Bold(text string) string { return s.paint("1", text) }

// Dim marks what matters less.
func (s Style) Dim(text string) string { return s.paint("2", text) }

// Warn marks what the reader must not miss.
func (s Style) Warn(text string) string { return s.paint("33", text) }

// Good marks an improvement.
func (s Style) Good(text string) string { return s.paint("36", text) }

// Heat colours text by a share in percent.
func (s Style) Heat(percent float64, text string) string {
	switch {
	case percent >= 20:
		return s.paint("1;31", text)
	case percent >= 5:
		return s.paint("33", text)
	}
	return text
}

// Fit cuts clean text so that it ends within the terminal when it starts at a column.
func (s Style) Fit(column int, text string) string {
	if s.Width == 0 {
		return text
	}
	return Cut(text, max(s.Width-column, 8))
}

// Cut shortens clean text to a number of characters, ending it with an ellipsis.
func Cut(text string, width int) string {
	if utf8.RuneCountInString(text) <= width {
		return text
	}
	if width < 1 {
		return ""
	}
	return string([]rune(text)[:width-1]) + "…"
}

// Wrap breaks a sentence at spaces to fit the terminal, indenting all lines but the first.
func (s Style) Wrap(text, indent string) string {
	if s.Width == 0 {
		return text
	}
	var out strings.Builder
	column := 0
	for word := range strings.FieldsSeq(text) {
		length := utf8.RuneCountInString(word)
		switch {
		case column == 0:
		case column+1+length > s.Width:
			out.WriteString("\n" + indent)
			column = len(indent)
		default:
			out.WriteByte(' ')
			column++
		}
		out.WriteString(word)
		column += length
	}
	return out.String()
}
