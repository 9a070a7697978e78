package text

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"hotbee/internal/analysis/eventlist"
	"hotbee/internal/view/term"
)

// widestEventName keeps one long C++ name from pushing every kind off the screen.
const widestEventName = 90

func spellings(e *eventlist.Event) string {
	return term.Clean(strings.Join(append([]string{e.Name}, e.Aliases...), " OR "))
}

// OfferedEvents prints a line for each event, and if asked, its details under it.
func OfferedEvents(w io.Writer, style term.Style, events []eventlist.Event, details bool) error {
	out := bufio.NewWriter(w)
	width := 0
	for i := range events {
		width = max(width, min(utf8.RuneCountInString(spellings(&events[i])), widestEventName))
	}
	for i := range events {
		e := &events[i]
		names := spellings(e)
		padding := spaces(max(0, width-utf8.RuneCountInString(names)))
		fmt.Fprintf(out, "%s%s  %s\n", names, padding, style.Dim(eventSummary(e)))
		if !details {
			continue
		}
		for _, line := range offeredDetails(e) {
			fmt.Fprintf(out, "    %s\n", term.Clean(line))
		}
	}
	return out.Flush()
}

// eventSummary is the kind, and for a USDT probe the types of its arguments.
func eventSummary(e *eventlist.Event) string {
	summary := "[" + string(e.Kind) + "]"
	if e.Kind != eventlist.USDT {
		return summary
	}
	for _, field := range e.Fields {
		if !field.IsReadable {
			field.Type = "?"
		}
		summary += " " + field.Name + ":" + field.Type
	}
	return summary
}

func offeredDetails(e *eventlist.Event) (lines []string) {
	if e.Encoding != "" {
		lines = append(lines, e.Encoding)
	}
	if e.Unit != "" {
		lines = append(lines, "in "+e.Unit)
	}
	if e.Kind == eventlist.Tracepoint {
		for _, field := range e.Fields {
			lines = append(lines, field.Name+": "+field.Type)
		}
	}
	for _, site := range e.Sites {
		line := fmt.Sprintf("at %#x", site.Address)
		if site.Function != "" {
			line += " in " + site.Function
		}
		if site.HasSemaphore {
			line += ", with a semaphore"
		}
		if site.Arguments != "" {
			line += ": " + site.Arguments
		}
		lines = append(lines, line)
	}
	return lines
}

// EventNames prints only the names, on one line, as perf does for completion.
func EventNames(w io.Writer, events []eventlist.Event) error {
	var names []string
	for i := range events {
		names = append(names, term.Clean(events[i].Name))
	}
	_, err := fmt.Fprintln(w, strings.Join(names, " "))
	return err
}
