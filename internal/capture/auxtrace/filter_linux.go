package auxtrace

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"hotbee/internal/base/spelling"
)

// Span is some code: runtime addresses in the kernel, file offsets in a file.
type Span struct{ Start, Size uint64 }

// Resolver finds code by name.
type Resolver interface {
	// Path makes a file's name absolute.
	Path(file string) (string, error)
	// Find returns the code of a name in a file, or in the kernel if path is "". The name * is a whole file.
	Find(name, path string) (Span, error)
}

var (
	filterActions = []string{"filter", "start", "stop", "tracestop"}
	filterSyntax  = regexp.MustCompile(`^[\s,]*(\S+)\s+([^\s/@,]+)(?:\s*/\s*([^\s/@,]+))?(?:\s*@\s*([^\s,]+))?`)
)

// TranslateFilter turns perf's address filters, "ACTION START [/ SIZE|END] [@ FILE]" one after
// another, into the kernel's, which have only numbers. It also returns how many there are.
func TranslateFilter(text string, resolver Resolver) (filter string, count int, err error) {
	var filters []string
	for rest := text; strings.Trim(rest, " \t,") != "" || len(filters) == 0; {
		parts := filterSyntax.FindStringSubmatch(rest)
		if parts == nil {
			const expected = "filter, start, stop or tracestop, and then START [/ SIZE] [@ FILE]"
			return "", 0, fmt.Errorf("address filter %q: expected %s", strings.Trim(rest, " ,"), expected)
		}
		rest = rest[len(parts[0]):]
		one, err := translate(parts[1], parts[2], parts[3], parts[4], resolver)
		if err != nil {
			return "", 0, fmt.Errorf("address filter %q: %w", strings.Trim(parts[0], " ,"), err)
		}
		filters = append(filters, one)
	}
	return strings.Join(filters, ","), len(filters), nil
}

func translate(action, start, size, file string, resolver Resolver) (string, error) {
	isRange := action == "filter" || action == "tracestop"
	if !isRange && action != "start" && action != "stop" {
		return "", fmt.Errorf("unknown action %q%s", action, spelling.Hint(action, filterActions))
	}
	var path string
	var span Span
	var err error
	if file != "" {
		path, err = resolver.Path(file)
		if err != nil {
			return "", err
		}
		if strings.ContainsAny(path, " ,\n") {
			return "", fmt.Errorf("the kernel cannot take the path %q, which has a space or a comma", path)
		}
	}
	span.Start, err = strconv.ParseUint(start, 0, 64)
	if err != nil { // it is no address, so a name
		span, err = resolver.Find(start, path)
	}
	if err != nil {
		return "", err
	}
	if bytes, err := strconv.ParseUint(size, 0, 64); err == nil {
		span.Size = bytes
	} else if size != "" {
		last, err := resolver.Find(size, path)
		if err != nil {
			return "", err
		} else if last.Start < span.Start {
			return "", fmt.Errorf("%s lies before %s", size, start)
		}
		span.Size = last.Start + last.Size - span.Start
	}
	filter := fmt.Sprintf("%s %#x", strings.TrimPrefix(action, "trace"), span.Start)
	if isRange && span.Size == 0 {
		return "", fmt.Errorf("%s needs a size: %s/SIZE", action, start)
	} else if isRange || size != "" {
		filter += fmt.Sprintf("/%#x", span.Size)
	}
	if path != "" {
		filter += "@" + path
	}
	return filter, nil
}
