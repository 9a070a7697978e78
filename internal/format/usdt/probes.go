package usdt

import (
	"maps"
	"slices"
	"strconv"
)

// Probe is all the sites of one name.
type Probe struct {
	Provider, Name string
	Sites          []Site
}

// Probes joins sites by their names, and sorts by those.
func Probes(sites []Site) (probes []Probe) {
	byName := map[string][]Site{}
	for _, site := range sites {
		name := site.Provider + ":" + site.Name
		byName[name] = append(byName[name], site)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		named := byName[name]
		probes = append(probes, Probe{Provider: named[0].Provider, Name: named[0].Name, Sites: named})
	}
	return probes
}

// FullName is "PROVIDER:NAME".
func (p *Probe) FullName() string { return p.Provider + ":" + p.Name }

// Argument is one argument of a probe, in a type that holds what any site gives.
type Argument struct {
	Size              int
	IsSigned, IsFloat bool
	// Operands has one for each site.
	Operands []Operand
}

// Arguments has as many as the site that has most.
func (p *Probe) Arguments() (arguments []Argument) {
	for site := range p.Sites {
		for i, o := range p.Sites[site].Operands {
			if i == len(arguments) {
				arguments = append(arguments, Argument{o.Size, o.IsSigned, o.IsFloat, make([]Operand, len(p.Sites))})
			}
			a := &arguments[i]
			a.Operands[site] = o
			if o.Size != a.Size || o.IsSigned != a.IsSigned {
				a.Size = 8
				a.IsSigned = a.IsSigned || o.IsSigned
			}
		}
	}
	return arguments
}

// IsReadable reports whether a probe's program can find the argument at every site.
func (a *Argument) IsReadable() bool {
	return !slices.ContainsFunc(a.Operands, func(o Operand) bool { return o.Location == Elsewhere })
}

// Type is spelled as the kernel's are: "s32", "u64". It is "f64" for a double, and "?" if it is unknown.
func (a *Argument) Type() string {
	bits := strconv.Itoa(8 * a.Size)
	switch {
	case a.Size == 0:
		return "?"
	case a.IsFloat:
		return "f" + bits
	case a.IsSigned:
		return "s" + bits
	}
	return "u" + bits
}
