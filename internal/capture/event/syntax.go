package event

import (
	"errors"
	"fmt"
	"strings"
)

// spelled is one event as it was typed: head, then "/terms/" or not, then modifiers.
type spelled struct {
	text      string
	head      string // a name, a PMU or "system:name"
	terms     string
	hasTerms  bool
	modifiers string
}

// spelledGroup is "name{a,b}:modifiers", or one event without braces.
type spelledGroup struct {
	name      string
	braces    bool
	events    []spelled
	modifiers string
}

// splitList cuts a list at the commas that stand outside braces and terms.
func splitList(list string) ([]spelledGroup, error) {
	var groups []spelledGroup
	for {
		group, rest, err := cutGroup(strings.TrimSpace(list))
		if err != nil {
			return nil, err
		}
		groups = append(groups, group)
		if rest == "" {
			return groups, nil
		}
		if rest[0] != ',' {
			return nil, fmt.Errorf("unexpected %q", rest[:1])
		}
		list = rest[1:]
	}
}

func cutGroup(text string) (group spelledGroup, rest string, err error) {
	brace := strings.IndexAny(text, "{,/:")
	if brace < 0 || text[brace] != '{' {
		event, rest, err := cutEvent(text)
		return spelledGroup{events: []spelled{event}}, rest, err
	}
	group.name = text[:brace]
	group.braces = true
	rest = text[brace:]
	for rest[0] != '}' {
		var event spelled
		event, rest, err = cutEvent(strings.TrimSpace(rest[1:]))
		if err != nil {
			return group, "", err
		}
		if rest == "" {
			return group, "", errors.New("a group lacks its closing }")
		}
		if rest[0] == '{' {
			return group, "", errors.New("groups cannot be nested")
		}
		group.events = append(group.events, event)
	}
	end := 1 + indexUnquoted(rest[1:], ",{}")
	group.modifiers = strings.TrimPrefix(strings.TrimSpace(rest[1:end]), ":")
	return group, rest[end:], nil
}

func cutEvent(text string) (event spelled, rest string, err error) {
	end := indexUnquoted(text, ",{}/")
	event.head = strings.TrimSpace(text[:end])
	switch {
	case isProbe(text):
		// Its path has slashes, so terms can start only after the function.
		end = probeEnd(text)
		if end < len(text) && text[end] == '/' {
			event, rest, err = cutEvent("probe" + text[end:])
			event.head, event.text = text[:end], strings.TrimSpace(text[:len(text)-len(rest)])
			return event, rest, err
		}
		event.head = strings.TrimSpace(text[:end])
	case isBreakpoint(text) || isFile(text[:indexUnquoted(text, ",{}")]):
		end = indexUnquoted(text, ",{}")
		event.head = strings.TrimSpace(text[:end])
	case end < len(text) && text[end] == '/' && strings.Trim(event.head, ".") == "":
		return event, "", errors.New("the name of a filter's file ends in .c or .o")
	case end < len(text) && text[end] == '/':
		closing := end + 1 + indexUnquoted(text[end+1:], "/")
		if closing == len(text) {
			return event, "", fmt.Errorf("the terms of %s lack their closing /", event.head)
		}
		event.terms, event.hasTerms = text[end+1:closing], true
		end = closing + indexUnquoted(text[closing:], ",{}")
		event.modifiers = strings.TrimPrefix(strings.TrimSpace(text[closing+1:end]), ":")
	}
	event.text = strings.TrimSpace(text[:end])
	if event.head == "" && !strings.HasPrefix(text[end:], "{") {
		return event, "", errors.New("an event's name is missing")
	}
	return event, text[end:], nil
}

// indexUnquoted finds the first of some characters outside single quotes, or else the end of text.
func indexUnquoted(text, characters string) int {
	quoted := false
	for i := range len(text) {
		if text[i] == '\'' {
			quoted = !quoted
		} else if !quoted && strings.IndexByte(characters, text[i]) >= 0 {
			return i
		}
	}
	return len(text)
}
