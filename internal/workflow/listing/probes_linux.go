package listing

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/analysis/eventlist"
	"hotbee/internal/capture/event"
	"hotbee/internal/capture/filter"
	"hotbee/internal/format/usdt"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/workflow/filtering"
)

func openBinary(name string) (*binaries.Binary, error) {
	if name == "" {
		return nil, fmt.Errorf("%w probes without their binary; name it, as in usdt:./app or uprobe:libc", ErrPattern)
	}
	located, err := binaries.Locate(name, binaries.Scope{})
	if err != nil {
		return nil, err
	}
	return binaries.OpenFile(located)
}

// staticProbes takes "FILE[[:PROVIDER]:NAME]".
func staticProbes(place string) (events []eventlist.Event, _ error) {
	file, glob, _ := strings.Cut(place, ":")
	binary, err := openBinary(file)
	if err != nil {
		return nil, err
	}
	defer binary.Close()
	sites, err := usdt.Sites(binary.File())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	provider, name, hasProvider := strings.Cut(glob, ":")
	if !hasProvider {
		provider, name = "", glob
	}
	wanted := &event.Probe{Provider: provider, Function: cmp.Or(name, "*")}
	for _, probe := range filtering.MatchStatic(usdt.Probes(sites), wanted) {
		events = append(events, describeStatic(binary, "usdt:"+file+":"+probe.FullName(), &probe))
	}
	return events, nil
}

func describeStatic(binary *binaries.Binary, name string, probe *usdt.Probe) eventlist.Event {
	listed := eventlist.Event{Name: name, Kind: eventlist.USDT}
	for i, argument := range probe.Arguments() {
		field := eventlist.Field{Name: "arg" + strconv.Itoa(i), Type: argument.Type(), IsReadable: argument.IsReadable()}
		listed.Fields = append(listed.Fields, field)
	}
	for _, site := range probe.Sites {
		symbol, _ := binary.Symbol(site.Offset)
		listed.Sites = append(listed.Sites, eventlist.Site{
			Address: site.Address, Function: binaries.Demangle(symbol.Name),
			HasSemaphore: site.Semaphore != 0, Arguments: site.Arguments,
		})
	}
	return listed
}

// userFunctions takes "FILE[:FUNCTION]".
func userFunctions(kind, place string) ([]eventlist.Event, error) {
	file, glob, _ := strings.Cut(place, ":")
	binary, err := openBinary(file)
	if err != nil {
		return nil, err
	}
	defer binary.Close()
	var names []string
	for _, function := range binary.Functions(cmp.Or(glob, "*")) {
		// No call reaches a resolver.
		if !function.IsResolver {
			names = append(names, function.Name)
		}
	}
	return probesOn(names, kind+":"+file+":", eventlist.Uprobe), nil
}

func (l *lister) kernelFunctions(kind, glob string) ([]eventlist.Event, error) {
	if l.catalog.PMU("kprobe") == nil {
		return nil, errors.New("this kernel was built without kprobes (CONFIG_KPROBE_EVENTS); use a tracepoint")
	}
	matches, err := matcher(cmp.Or(glob, "*"))
	if err != nil {
		return nil, fmt.Errorf("%w %q: %w", ErrPattern, glob, err)
	}
	names := filter.KernelFunctionNames()
	if len(names) == 0 {
		return nil, errors.New("the kernel's functions are unknown, since /proc/kallsyms cannot be read")
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !matches(name) })
	return probesOn(names, kind+":", eventlist.Kprobe), nil
}

func probesOn(functions []string, prefix string, kind eventlist.Kind) (events []eventlist.Event) {
	slices.Sort(functions)
	for _, function := range slices.Compact(functions) {
		events = append(events, eventlist.Event{Name: prefix + function, Kind: kind})
	}
	return events
}
