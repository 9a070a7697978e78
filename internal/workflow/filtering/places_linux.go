package filtering

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/cilium/ebpf"

	"hotbee/internal/capture/event"
	"hotbee/internal/capture/filter"
	"hotbee/internal/symbols/binaries"
)

// PlacesOf finds the tracepoints or probes that a program's section names.
func PlacesOf(program *ebpf.ProgramSpec, scope binaries.Scope, catalog *event.Catalog) ([]*filter.Filter, error) {
	_, spelled, ok := readSection(program.SectionName, runtime.GOARCH)
	if !ok || spelled == "" {
		return nil, errors.New("it does not say where to attach; name the place, as in tracepoint/SYSTEM/NAME, " +
			"kprobe/FUNCTION, uprobe/FILE:FUNCTION or usdt/FILE:PROVIDER:NAME")
	}
	if built := registersOf(program); built != "" && built != runtime.GOARCH {
		return nil, fmt.Errorf("it reads the registers of %s, and this machine is %s", built, runtime.GOARCH)
	}
	r := &resolver{Request: &Request{Scope: scope}, catalog: catalog}
	if err := r.addList(spelled, 0); err != nil {
		return nil, err
	}
	var places []*filter.Filter
	for i := range r.events {
		place := r.events[i].filter()
		if !place.IsHook() {
			return nil, fmt.Errorf("%s is no tracepoint or probe", place.Event)
		}
		places = append(places, place)
	}
	return places, nil
}
