package event

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"hotbee/internal/base/spelling"
	"hotbee/internal/capture/tracefs"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/format/tracefmt"
)

// Catalog knows the events of one machine. It reads only what a name needs.
// It is not safe for concurrent use.
type Catalog struct {
	devices     fs.FS
	openTracing func() (*tracefs.FS, error)
	tracing     *tracefs.FS
	pmus        []*PMU
}

// HostCatalog describes the running machine. Close it when done.
func HostCatalog() *Catalog {
	return NewCatalog(os.DirFS("/sys/bus/event_source/devices"), tracefs.Open)
}

// NewCatalog describes a machine by a tree laid out as /sys/bus/event_source/devices,
// and by its tracefs, which is opened when first needed.
func NewCatalog(devices fs.FS, openTracing func() (*tracefs.FS, error)) *Catalog {
	return &Catalog{devices: devices, openTracing: openTracing}
}

// Close releases tracefs. The events that were parsed stay valid.
func (c *Catalog) Close() error {
	if c.tracing == nil {
		return nil
	}
	tracing := c.tracing
	c.tracing = nil
	return tracing.Close()
}

// Tracing returns the machine's tracefs, which the catalog owns.
func (c *Catalog) Tracing() (*tracefs.FS, error) {
	var err error
	if c.tracing == nil {
		c.tracing, err = c.openTracing()
	}
	return c.tracing, err
}

// TracingData encodes the formats of the events' tracepoints as perf's TRACING_DATA, without padding.
// It returns nil if no event is a tracepoint.
func (c *Catalog) TracingData(events []Event) ([]byte, error) {
	var formats []*tracefmt.Format
	for i := range events {
		if format := events[i].Tracepoint; format != nil {
			formats = append(formats, format)
		}
	}
	if formats == nil {
		return nil, nil
	}
	tracing, err := c.Tracing()
	if err != nil {
		return nil, err
	}
	return tracing.TracingData(formats).Append(nil), nil
}

// PMUs lists the machine's event sources by name.
func (c *Catalog) PMUs() []*PMU {
	if c.pmus == nil {
		entries, _ := fs.ReadDir(c.devices, ".") // without sysfs, the generic events still work
		for _, entry := range entries {
			if pmu, ok := readPMU(c.devices, entry.Name()); ok {
				c.pmus = append(c.pmus, pmu)
			}
		}
	}
	return c.pmus
}

// PMU returns the event source of that name, or nil.
func (c *Catalog) PMU(name string) *PMU {
	if i := slices.IndexFunc(c.PMUs(), func(p *PMU) bool { return p.Name == name }); i >= 0 {
		return c.pmus[i]
	}
	return nil
}

// CorePMUs lists the PMUs that count cycles and instructions: none on most
// virtual machines, and one for each kind of core on a hybrid CPU.
func (c *Catalog) CorePMUs() []*PMU {
	return slices.DeleteFunc(slices.Clone(c.PMUs()), func(p *PMU) bool { return !p.Core })
}

// matchPMUs takes "imc" and "uncore_imc" for all of uncore_imc_0, uncore_imc_1 and so on.
func (c *Catalog) matchPMUs(name string) []*PMU {
	if pmu := c.PMU(name); pmu != nil {
		return []*PMU{pmu}
	}
	return slices.DeleteFunc(slices.Clone(c.PMUs()), func(p *PMU) bool {
		family := strings.TrimSuffix(strings.TrimRight(p.Name, "0123456789"), "_")
		return family != name && family != "uncore_"+name
	})
}

// tracepoints finds the formats that "system:name" names, with globs in either part.
func (c *Catalog) tracepoints(system, name string) ([]*tracefmt.Format, error) {
	tracing, err := c.Tracing()
	if err != nil {
		return nil, err
	}
	matches, err := tracing.Match(system, name)
	if err != nil {
		return nil, tracingError(err)
	}
	if len(matches) == 0 {
		if strings.ContainsAny(system+name, "*?[") {
			return nil, errors.New("no tracepoint matches it")
		}
		if provider, isStatic := strings.CutPrefix(system, "sdt_"); isStatic {
			return nil, fmt.Errorf("no such tracepoint; name the probe with its binary, as in usdt:FILE:%s:%s", provider, name)
		}
		if system == "probe" || strings.HasPrefix(system, "probe_") {
			return nil, fmt.Errorf("no such tracepoint; probes need no set-up, so name kprobe:%s or uprobe:FILE:%[1]s", name)
		}
		return nil, fmt.Errorf("no such tracepoint%s", c.tracepointHint(system+":"+name, name))
	}
	formats := make([]*tracefmt.Format, len(matches))
	for i, match := range matches {
		system, name, _ := strings.Cut(match, ":")
		formats[i], err = tracing.Format(system, name)
		if err != nil {
			return nil, tracingError(err)
		}
	}
	return formats, nil
}

// tracepointHint prefers a tracepoint of the same name in another system to one that is spelled alike.
func (c *Catalog) tracepointHint(typed, name string) string {
	all, _ := c.TracepointNames() // there is no hint where tracefs is out of reach
	if i := slices.IndexFunc(all, func(full string) bool { return strings.HasSuffix(full, ":"+name) }); i >= 0 {
		return spelling.Hint(all[i], all[i:i+1])
	}
	return spelling.Hint(typed, all)
}

// TracepointNames lists all as "system:name".
func (c *Catalog) TracepointNames() ([]string, error) {
	tracing, err := c.Tracing()
	if err != nil {
		return nil, err
	}
	all, err := tracing.Match("*", "*")
	if err != nil {
		return nil, tracingError(err)
	}
	return all, nil
}

// nameHint suggests an event for a word that names none.
func (c *Catalog) nameHint(typed string) string {
	names := perfdata.GenericEventNames()
	for _, pmu := range c.PMUs() {
		names = append(names, pmu.Aliases()...)
	}
	if hint := spelling.Hint(typed, names); hint != "" {
		return hint
	}
	return c.tracepointHint(typed, typed)
}
