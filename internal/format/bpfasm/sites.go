package bpfasm

import (
	"cmp"
	"sort"

	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/isa"
)

// Site is a place where the source called a helper or a kfunc.
type Site struct {
	// Helper is the name in the source, such as bpf_map_update_elem. It is "" if the callee has no symbol.
	Helper string
	// Callee is the kernel function that the verifier chose, such as htab_map_update_elem. It is "" for an inlined call.
	Callee string
	// Inlined says that the verifier or the JIT wrote the helper out in place, wholly or around a call to Callee.
	Inlined bool
	// Map names the map that the call works on. It is "" for a helper that takes none, "outer[]"
	// for a map that was looked up in the map of maps "outer", "a or b" where the program chooses
	// between two, and otherwise may be UnknownMap.
	Map string
	// MapID is that map's ID, or the outer map's, or 0.
	MapID uint32

	Func *bpfprog.Func
	// FirstInsn and EndInsn bound its translated instructions. They are equal if there are none.
	FirstInsn, EndInsn int
	// Addr and End bound its native code, and are equal if that is unknown. They are exact for a call
	// instruction. The edges of inlined code can be off by an instruction or two.
	Addr, End uint64
}

// UnknownMap stands for a map that is chosen at run time, and for any map in a recording without translated
// instructions.
const UnknownMap = "[unknown map]"

// String spells the call as in "bpf_map_lookup_elem(flows), inlined".
func (s *Site) String() string {
	text := s.Helper
	if s.Map != "" && s.Map != UnknownMap {
		text += "(" + s.Map + ")"
	}
	if s.Inlined {
		text += ", inlined"
	}
	return text
}

// Sites lists the program's calls to the kernel, in the order of its code.
func (c *Code) Sites() []Site {
	c.analyse()
	return c.sites
}

// SiteAt returns the site whose native code covers an address of a function, or nil.
// For a return address, pass the address minus one.
func (c *Code) SiteAt(f *bpfprog.Func, addr uint64) *Site {
	sites := c.Sites()
	after := sort.Search(len(sites), func(i int) bool {
		return sites[i].Func.Index > f.Index || sites[i].Func == f && sites[i].Addr > addr
	})
	if after == 0 || sites[after-1].Func != f || addr >= sites[after-1].End {
		return nil
	}
	return &sites[after-1]
}

func (c *Code) siteOfInsn(index int) *Site {
	after := sort.Search(len(c.sites), func(i int) bool { return c.sites[i].FirstInsn > index })
	if after == 0 || index >= c.sites[after-1].EndInsn {
		return nil
	}
	return &c.sites[after-1]
}

func (c *Code) findSites(f *bpfprog.Func, l *layout) []Site {
	if len(c.insns) == 0 {
		return c.nativeSites(f, l)
	}
	var sites []Site
	for i := f.FirstInsn; i < f.EndInsn; {
		site := c.siteStartingAt(f, l, i)
		if site.EndInsn == i {
			i += c.insns[i].slots()
			continue
		}
		sites, i = append(sites, site), site.EndInsn
	}
	if len(sites) > 0 && l.starts != nil {
		c.placeSites(sites, l)
	}
	return sites
}

// siteStartingAt returns a site without instructions if none starts there.
func (c *Code) siteStartingAt(f *bpfprog.Func, l *layout, index int) Site {
	site := Site{Func: f, FirstInsn: index, EndInsn: index + 1}
	in := c.insns[index]
	if number, ok := in.helperNumber(); ok {
		site.Helper, site.Inlined = helperPrefix+helperNames[number], true
	} else if in.callsKernel() {
		// The native code is surer: where kfuncs are far away, the instruction holds a BTF ID.
		site.Callee = cmp.Or(c.kernelFunction(l.calls[index].Target), c.kernelFunction(in.kernelTarget(c.callBase)))
		site.Helper = sourceName(site.Callee, in.src == callKfunc)
		if tail := lookupTail(site.Callee, c.insns[index+1:f.EndInsn]); tail > 0 {
			site.EndInsn, site.Inlined = site.EndInsn+tail, true
		}
	} else {
		helper, length := inlinedHelper(c.insns[index:f.EndInsn], func() string { return sourceAt(f, index) })
		site.Helper = helper
		site.Inlined = true
		site.EndInsn = index + length
	}
	return site
}

// placeSites gives the sites of one function addresses that ascend and do not overlap.
func (c *Code) placeSites(sites []Site, l *layout) {
	addrs, floor := c.estimate(l), l.f.Addr
	for i := range sites {
		site := &sites[i]
		start, end := addrs[site.FirstInsn-l.f.FirstInsn], addrs[site.EndInsn-l.f.FirstInsn]
		if call, ok := l.calls[site.FirstInsn]; ok {
			start = call.addr
			if afterCall := call.addr + uint64(call.Len); !site.Inlined || end < afterCall {
				end = afterCall
			}
			if i > 0 && sites[i-1].Addr <= start {
				sites[i-1].End = min(sites[i-1].End, start)
				floor = sites[i-1].End
			}
		} else if !site.Inlined {
			end = start
		}
		site.Addr = max(start, floor)
		site.End = max(end, site.Addr)
		floor = site.End
	}
}

// nativeSites finds what calls it can without translated instructions.
func (c *Code) nativeSites(f *bpfprog.Func, l *layout) []Site {
	var sites []Site
	for _, native := range l.native {
		if !native.Class.IsCall() || f.Addr == 0 {
			continue
		}
		callee := c.kernelFunction(native.Target)
		if _, _, isBPF := bpfprog.SplitSymbol(callee); callee == "" || isBPF || c.isSubprogram(native.Inst) {
			continue
		}
		// Nothing marks a kfunc here, but it is the one kind of callee that the source names as the kernel does.
		line := f.LineAt(native.addr)
		site := Site{
			Helper: sourceName(callee, line != nil && mentions(line.Text, callee)), Callee: callee,
			Func: f, Addr: native.addr, End: native.addr + uint64(native.Len),
		}
		if _, ok := mapArgument(site.Helper); ok {
			site.Map = UnknownMap
		}
		sites = append(sites, site)
	}
	return sites
}

func (c *Code) isSubprogram(call isa.Inst) bool {
	for _, f := range c.Program.Funcs {
		if call.Target-f.Addr < uint64(f.Size) {
			return true
		}
	}
	return false
}
