package event

import (
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/base/cpulist"
	"hotbee/internal/format/perfdata"
)

// PMU is an event source, as Documentation/ABI/testing/sysfs-bus-event_source-devices describes it.
type PMU struct {
	Name    string
	Type    uint32
	Core    bool  // it counts a CPU core's cycles and instructions
	Uncore  bool  // it counts for a whole package, and cannot follow a process
	CPUs    []int // where its events can be opened, or nil for anywhere
	devices fs.FS
}

func readPMU(devices fs.FS, name string) (*PMU, bool) {
	p := &PMU{Name: name, devices: devices}
	text, _ := p.Read("type")
	number, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return nil, false
	}
	p.Type = uint32(number)
	list, hasCPUs := p.Read("cpus")
	p.Core = hasCPUs || name == "cpu"
	if !p.Core {
		list, p.Uncore = p.Read("cpumask")
	}
	p.CPUs, err = cpulist.Parse(list)
	// A kind of core of which none is online has nothing to count.
	return p, err == nil && (!hasCPUs || len(p.CPUs) > 0)
}

// Read returns a file of the PMU's folder, such as "caps/max_precise", without its newline.
func (p *PMU) Read(name string) (string, bool) {
	text, err := fs.ReadFile(p.devices, p.Name+"/"+name)
	return strings.TrimSpace(string(text)), err == nil
}

func (p *PMU) list(folder string) []string {
	entries, _ := fs.ReadDir(p.devices, p.Name+"/"+folder) // many PMUs have neither folder
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// Terms lists the names of the PMU's bit fields.
func (p *PMU) Terms() []string { return p.list("format") }

// Aliases lists the events that the PMU names.
func (p *PMU) Aliases() []string {
	return slices.DeleteFunc(p.list("events"), func(name string) bool {
		return slices.ContainsFunc([]string{".scale", ".unit", ".per-pkg", ".snapshot"},
			func(suffix string) bool { return strings.HasSuffix(name, suffix) })
	})
}

// alias returns an event's name as the PMU spells it, since perf ignores case.
func (p *PMU) alias(typed string) (string, bool) {
	for _, name := range p.Aliases() {
		if strings.EqualFold(name, typed) {
			return name, true
		}
	}
	return "", false
}

// ErrNoTerm is the failure to set or find a term that the PMU does not have.
var ErrNoTerm = errors.New("no such term")

// Bits returns the config word ("config", "config1"…) that holds a term, and its bits there.
func (p *PMU) Bits(term string) (word string, mask uint64, err error) {
	format, ok := p.Read("format/" + term)
	if !ok {
		return "", 0, ErrNoTerm
	}
	word, list, _ := strings.Cut(format, ":")
	positions, err := cpulist.Parse(list) // the same notation: "0-7,32-35"
	if err != nil || len(positions) == 0 || slices.Max(positions) > 63 || configWord(new(perfdata.Attr), word) == nil {
		return "", 0, fmt.Errorf("the kernel describes term %s of %s as %q, which hotbee cannot set", term, p.Name, format)
	}
	for _, position := range positions {
		mask |= 1 << position
	}
	return word, mask, nil
}

// Set puts a term's value into an attr, spreading it over the term's bits from the lowest up.
func (p *PMU) Set(attr *perfdata.Attr, term string, value uint64) error {
	word, mask, err := p.Bits(term)
	if err != nil {
		return err
	}
	if width := bits.OnesCount64(mask); bits.Len64(value) > width {
		return fmt.Errorf("%s=%#x is too big: the most is %#x", term, value, uint64(1)<<width-1)
	}
	config := configWord(attr, word)
	*config &^= mask
	for ; mask != 0; mask, value = mask&(mask-1), value>>1 {
		*config |= value & 1 << bits.TrailingZeros64(mask)
	}
	return nil
}

func configWord(attr *perfdata.Attr, name string) *uint64 {
	switch name {
	case "config":
		return &attr.Config
	case "config1":
		return &attr.Config1
	case "config2":
		return &attr.Config2
	case "config3":
		return &attr.Config3
	}
	return nil
}
