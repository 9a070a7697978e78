package filtering

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"hotbee/internal/base/spelling"
	"hotbee/internal/capture/event"
	"hotbee/internal/capture/filter"
	"hotbee/internal/format/usdt"
	"hotbee/internal/symbols/binaries"
)

// addStaticProbes adds an event for each USDT probe that matches.
func (r *resolver) addStaticProbes(e event.Event, spec int, binary *binaries.Binary, located string) error {
	sites, err := usdt.Sites(binary.File())
	if err != nil {
		return fmt.Errorf("%s: %w", e.Probe.Path, err)
	}
	all := usdt.Probes(sites)
	probes := MatchStatic(all, e.Probe)
	if len(probes) == 0 {
		return explainMissingStatic(all, e.Probe)
	}
	if len(probes) > maxFunctions {
		return fmt.Errorf("it matches %d probes, and the most is %d", len(probes), maxFunctions)
	}
	for i := range probes {
		static := &probes[i]
		one := e
		if len(probes) > 1 {
			one.Name = "usdt:" + e.Probe.Path + ":" + static.FullName()
		}
		err := r.addPlace(one, spec, static.FullName(), &filter.Probe{Path: located, Static: static}, false)
		if err != nil && len(probes) > 1 {
			return fmt.Errorf("%s: %w", static.FullName(), err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// MatchStatic picks the USDT probes that a spelling names.
func MatchStatic(all []usdt.Probe, wanted *event.Probe) []usdt.Probe {
	matches := func(glob, name string) bool {
		matched, _ := path.Match(glob, name) // a malformed glob matches nothing
		return matched
	}
	return slices.DeleteFunc(slices.Clone(all), func(p usdt.Probe) bool {
		return !matches(cmp.Or(wanted.Provider, "*"), p.Provider) || !matches(wanted.Function, p.Name)
	})
}

func explainMissingStatic(all []usdt.Probe, wanted *event.Probe) error {
	if len(all) == 0 {
		return fmt.Errorf("%s has no USDT probes; uprobe:%[1]s:FUNCTION probes a function", wanted.Path)
	}
	typed := wanted.Function
	if wanted.Provider != "" {
		typed = wanted.Provider + ":" + typed
	}
	var names []string
	for _, probe := range all {
		if wanted.Provider == "" {
			names = append(names, probe.Name)
		} else {
			names = append(names, probe.FullName())
		}
	}
	hint := cmp.Or(spelling.Hint(typed, names), "; 'hotbee list usdt:"+wanted.Path+"' shows those that it has")
	return fmt.Errorf("%s has no USDT probe %s%s", wanted.Path, typed, hint)
}
