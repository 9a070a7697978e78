// Package listing finds what -e can name on this host, and in a binary.
package listing

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"hotbee/internal/analysis/eventlist"
	"hotbee/internal/capture/event"
)

// Request says which events to list.
type Request struct {
	// Patterns are kinds, parts of names, globs, binaries, or probes as -e spells them. None means the host's events.
	Patterns []string
	// PMU, if set, keeps only its events.
	PMU string
	// Details asks for the fields of tracepoints, each of which takes a file to be read.
	Details bool
}

// ErrPattern marks a pattern that could mean nothing on any host.
var ErrPattern = errors.New("cannot list")

// kindWords are perf's.
var kindWords = map[string][]eventlist.Kind{
	"hw": {eventlist.Hardware}, "hardware": {eventlist.Hardware},
	"sw": {eventlist.Software, eventlist.Tool}, "software": {eventlist.Software, eventlist.Tool},
	"cache": {eventlist.Cache}, "hwcache": {eventlist.Cache},
	"tool": {eventlist.Tool}, "pmu": {eventlist.PMU}, "tracepoint": {eventlist.Tracepoint},
}

// absentKinds are the kinds of perf's that hotbee lacks, with what to do.
var absentKinds = map[string]string{
	"sdt":         "USDT probes need no registering; name their binary, as in 'hotbee list ./app'",
	"metric":      "hotbee has no metrics of vendors; 'hotbee stat -d' gives the common ratios",
	"metricgroup": "hotbee has no metrics of vendors; 'hotbee stat -d' gives the common ratios",
	"pfm":         "hotbee does not use libpfm; 'hotbee list pmu' shows the events that the kernel names",
}

type lister struct {
	Request
	catalog  *event.Catalog
	warnings []string
}

// Events lists what matches each pattern in turn, and each event once.
func Events(request Request) (*eventlist.List, error) {
	l := &lister{Request: request, catalog: event.HostCatalog()}
	defer l.catalog.Close()
	if request.PMU != "" && l.catalog.PMU(request.PMU) == nil {
		return nil, l.catalog.UnknownPMU(request.PMU)
	}
	patterns := request.Patterns
	if len(patterns) == 0 {
		patterns = []string{"*"}
	}
	list := &eventlist.List{}
	listed := map[string]bool{}
	for _, pattern := range patterns {
		events, err := l.matching(pattern)
		if err != nil {
			return nil, err
		}
		for _, e := range events {
			if !listed[e.Name] && (request.PMU == "" || slices.Contains(e.PMUs, request.PMU)) {
				list.Events = append(list.Events, e)
			}
			listed[e.Name] = true
		}
	}
	list.Warnings = l.warnings
	return list, nil
}

func (l *lister) warn(warning string) {
	if !slices.Contains(l.warnings, warning) {
		l.warnings = append(l.warnings, warning)
	}
}

func (l *lister) matching(pattern string) ([]eventlist.Event, error) {
	if advice, isAbsent := absentKinds[pattern]; isAbsent {
		return nil, fmt.Errorf("%w %s: %s", ErrPattern, pattern, advice)
	}
	if kinds := kindWords[pattern]; kinds != nil {
		return l.ofHost(kinds, func(string) bool { return true })
	}
	kind, place, hasPlace := strings.Cut(pattern, ":")
	switch kind {
	case "usdt":
		return staticProbes(place)
	case "uprobe", "uretprobe":
		return userFunctions(kind, place)
	case "kprobe", "kretprobe":
		return l.kernelFunctions(kind, place)
	}
	if isPath(pattern) {
		return staticProbes(pattern)
	}
	// As in perf, a word may be anywhere in a name.
	glob := "*" + pattern + "*"
	kinds := hostKinds
	if hasPlace {
		glob, kinds = pattern, []eventlist.Kind{eventlist.Tracepoint}
	}
	if strings.HasSuffix(pattern, ":") {
		glob += "*"
	}
	matches, err := matcher(glob)
	if err != nil {
		return nil, fmt.Errorf("%w %q: %w", ErrPattern, pattern, err)
	}
	return l.ofHost(kinds, matches)
}

// isPath tells a binary from a PMU's event, which has slashes too.
func isPath(pattern string) bool {
	if strings.HasPrefix(pattern, "/") || strings.HasPrefix(pattern, "./") || strings.HasPrefix(pattern, "../") {
		return true
	}
	info, err := os.Stat(pattern)
	return err == nil && info.Mode().IsRegular() && strings.Contains(pattern, "/")
}

// matcher ignores case, and lets a star take in slashes.
func matcher(glob string) (func(name string) bool, error) {
	plain := func(text string) string { return strings.ToLower(strings.ReplaceAll(text, "/", "\x00")) }
	glob = plain(strings.ReplaceAll(glob, "[!", "[^"))
	_, err := path.Match(glob, "")
	return func(name string) bool {
		matched, _ := path.Match(glob, plain(name)) // the glob was just checked
		return matched
	}, err
}
