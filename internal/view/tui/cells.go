package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

// reverse and underline are no colours, so they hold under NO_COLOR.
func reverse(text string) string { return "\x1b[7m" + text + "\x1b[0m" }

// underline marks the first match of a search in plain text.
func underline(text, search string) string {
	for at := range text {
		if end := at + len(search); end <= len(text) && strings.EqualFold(text[at:end], search) {
			return text[:at] + "\x1b[1;4m" + text[at:end] + "\x1b[0m" + text[end:]
		}
	}
	return text
}

// pad makes text exactly so many columns wide.
func pad(text string, width int) string {
	text = ansi.Truncate(text, width, "…")
	return text + strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}

// fitName shortens a function's name within a text, so that what follows it stays in sight if it can.
func fitName(text, name string, width int) string {
	const least = 24
	excess := ansi.StringWidth(text) - width
	if excess <= 0 {
		return text
	}
	name = term.Clean(plainName(name))
	return strings.Replace(text, name, term.Shorten(name, max(ansi.StringWidth(name)-excess, least)), 1)
}

// widest is the width of a column that holds a title and a text of each item, up to a limit.
func widest[T any](title string, items []T, limit int, text func(T) string) int {
	width := len(title)
	for _, item := range items {
		width = max(width, ansi.StringWidth(term.Clean(text(item))))
	}
	return min(width, max(limit, len(title)))
}

// wrap breaks clean text into indented lines.
func wrap(style term.Style, indent, text string) []string {
	lines := strings.Split(ansi.Wrap(text, max(style.Width-len(indent)-1, 10), ""), "\n")
	for i := range lines {
		lines[i] = indent + lines[i]
	}
	return lines
}

// labelled breaks a note or a warning into lines.
func labelled(style term.Style, label, sentence string) []string {
	lines := wrap(style, " ", label+": "+term.Clean(sentence)+".")
	lines[0] = strings.Replace(lines[0], label+":", style.Warn(label+":"), 1)
	return lines
}

// share is a weight's share as a cell of 8 columns, which is blank without samples.
func share(style term.Style, weight profile.Weight, whole uint64) string {
	if weight.Count == 0 {
		return strings.Repeat(" ", 8)
	}
	percent := weight.Percent(whole)
	return style.Heat(percent, fmt.Sprintf("%8s", term.Percent(percent)))
}

// bar draws a share in eighths of a column. Any share above 0 leaves a mark.
func bar(style term.Style, percent float64, width int) string {
	if !(percent > 0) {
		return strings.Repeat(" ", width)
	}
	eighths := max(int(min(percent, 100)/100*float64(8*width)+0.5), 1)
	drawn := strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
	return style.Heat(percent, pad(drawn, width))
}

// shareAndBar is the start of most rows. It is as wide as shareHeading.
func shareAndBar(style term.Style, weight profile.Weight, whole uint64) string {
	return share(style, weight, whole) + " " + bar(style, weight.Percent(whole), 6) + " "
}

const shareHeading = "Overhead        "

// sparkline draws the newest values from 0 up to the largest of them. A value of 0 is a dot.
func sparkline(values []float64, width int) string {
	values = values[max(len(values)-width, 0):]
	levels := []rune("▁▂▃▄▅▆▇")
	line := []rune(strings.Repeat(" ", width-len(values)))
	for _, value := range values {
		if value > 0 {
			line = append(line, levels[int(value/slices.Max(values)*float64(len(levels)-1)+0.5)])
		} else {
			line = append(line, '·')
		}
	}
	return string(line)
}
