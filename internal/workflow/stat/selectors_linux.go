package stat

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/profile"
)

// selectorsOf turns the path of a pin into an ID, since a program in the kernel does not know its pins.
func selectorsOf(names []string) (selectors []profile.Selector, _ error) {
	for _, name := range names {
		if strings.Contains(name, "/") {
			id, err := bpfinfo.Programs.PinnedID(name)
			if err != nil {
				return nil, err
			}
			name = strconv.FormatUint(uint64(id), 10)
		}
		selectors = append(selectors, profile.Selector(name))
	}
	return selectors, nil
}

func isProgramID(selector profile.Selector) bool {
	_, ok := selector.ID()
	return ok
}

// funcsOf returns the functions that a selector names, or that it matches as a glob.
func funcsOf(selector profile.Selector, load *profile.Load) []*bpfprog.Func {
	funcs := selector.Funcs(load)
	if strings.HasPrefix(load.Code.Raw.Name, "hotbee_") {
		return funcs // a glob must not put probes on the probes
	}
	for _, f := range load.Code.Funcs {
		matches, _ := path.Match(string(selector), f.Label()) // a bad pattern matches nothing
		if matches && !slices.Contains(funcs, f) {
			funcs = append(funcs, f)
		}
	}
	return funcs
}
