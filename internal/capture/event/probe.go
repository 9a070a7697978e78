package event

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Probe is a place in the kernel's code, or in a file's.
type Probe struct {
	User, Return bool
	Path         string // of a user probe: a file, or the name of a library or command
	Function     string // "" if Offset is an address in the file
	Offset       uint64
	// Static marks a USDT probe. Function is then its name, and Provider may be "".
	Static   bool
	Provider string
	Fields   []Field
}

// Kind is "kprobe", "kretprobe", "uprobe", "uretprobe" or "usdt".
func (p *Probe) Kind() string {
	if p.Static {
		return "usdt"
	}
	kind := "k"
	if p.User {
		kind = "u"
	}
	if p.Return {
		kind += "ret"
	}
	return kind + "probe"
}

func isProbe(text string) bool {
	kind, _, found := strings.Cut(text, ":")
	return found && slices.Contains([]string{"kprobe", "kretprobe", "uprobe", "uretprobe", "usdt"}, kind)
}

func isFile(text string) bool {
	text = strings.ToLower(strings.TrimSpace(text))
	return strings.HasSuffix(text, ".c") || strings.HasSuffix(text, ".o")
}

// probeTerms tells terms from the slashes in the name of a Go function, which a comma or the end never follows.
var probeTerms = regexp.MustCompile(`^/[^/.]*/\s*($|[,}])`)

// probeEnd finds where a probe's place ends. A C++ function may have commas between its brackets.
func probeEnd(text string) int {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '(', '<':
			depth++
		case ')', '>':
			depth--
		case ',', '{', '}':
			if depth <= 0 {
				return i
			}
		case '/':
			if probeTerms.MatchString(text[i:]) {
				return i
			}
		}
	}
	return len(text)
}

// parseProbe reads "kprobe:FUNCTION[+OFFSET]" or "uprobe:FILE:FUNCTION[+OFFSET]", their return forms,
// or "usdt:FILE[:PROVIDER]:NAME".
func parseProbe(text string) (*Probe, error) {
	kind, place, _ := strings.Cut(text, ":")
	if kind == "usdt" {
		return parseStatic(place)
	}
	p := &Probe{User: kind[0] == 'u', Return: strings.Contains(kind, "ret"), Function: place}
	if p.User {
		p.Path, p.Function, _ = strings.Cut(place, ":")
		if p.Path == "" || p.Function == "" {
			return nil, errors.New("spell it " + kind + ":FILE:FUNCTION")
		}
		if address, err := strconv.ParseUint(p.Function, 0, 64); err == nil {
			p.Function, p.Offset = "", address
			return p, nil
		}
	}
	if plus := strings.LastIndexByte(p.Function, '+'); plus >= 0 {
		// Otherwise the plus belongs to a name such as operator+.
		if offset, err := strconv.ParseUint(p.Function[plus+1:], 0, 64); err == nil {
			p.Function, p.Offset = p.Function[:plus], offset
		}
	}
	switch {
	case p.Function == "":
		return nil, errors.New("spell it " + kind + ":FUNCTION")
	case p.Return && p.Offset != 0:
		return nil, errors.New("a return probe takes no offset")
	}
	return p, nil
}

func parseStatic(place string) (*Probe, error) {
	parts := strings.Split(place, ":")
	if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") {
		return nil, errors.New("spell it usdt:FILE:PROVIDER:NAME, or usdt:FILE:NAME")
	}
	p := &Probe{User: true, Static: true, Path: parts[0], Function: parts[len(parts)-1]}
	if len(parts) == 3 {
		p.Provider = parts[1]
	}
	return p, nil
}

// NamesFilters reports whether a list has a probe or a file, without looking any name up.
func NamesFilters(list string) bool {
	groups, _ := splitList(list)
	return slices.ContainsFunc(groups, func(group spelledGroup) bool {
		return slices.ContainsFunc(group.events, func(s spelled) bool { return isProbe(s.head) || isFile(s.head) })
	})
}
