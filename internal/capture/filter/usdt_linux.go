package filter

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"

	"hotbee/internal/capture/host"
	"hotbee/internal/format/usdt"
)

// sites are those of a USDT probe. The probe may be any other, or nil.
func (p *Probe) sites() []usdt.Site {
	if p == nil || p.Static == nil {
		return nil
	}
	return p.Static.Sites
}

// NumberSites gives the sites of the USDT probes among some filters their cookies, which count from 0.
func NumberSites(filters []*Filter) {
	next := 0
	for _, f := range filters {
		if sites := f.Probe.sites(); len(sites) > 0 {
			f.Probe.FirstCookie = next
			next += len(sites)
		}
	}
}

// DescribeSites tells the programs that use <bpf/usdt.bpf.h> where a filter's USDT probe has its arguments.
// The map is nil where they do not.
func (f *Filter) DescribeSites(specs *ebpf.Map) error {
	if specs == nil {
		return nil
	}
	for i, site := range f.Probe.sites() {
		cookie := uint32(f.Probe.FirstCookie + i)
		if specs.ValueSize() != usdt.SpecSize {
			return errors.New("it was built with a <bpf/usdt.bpf.h> whose layout hotbee does not know")
		}
		if cookie >= specs.MaxEntries() {
			return fmt.Errorf("the probes are in over %d places; raise BPF_USDT_MAX_SPEC_CNT", specs.MaxEntries())
		}
		spec, err := site.Spec()
		if err != nil {
			return err
		}
		if err := specs.Put(cookie, spec); err != nil {
			return err
		}
	}
	return nil
}

func hasCookies() bool { return host.Current().KernelAtLeast(5, 15) }

var errNoCookies = errors.New("this USDT probe's sites must be told apart, which needs the cookies of Linux 5.15")

// checkCookies refuses a program that asks which site it is at, where the kernel would not say.
func checkCookies(f *Filter, program asm.Instructions) error {
	asks := func(i asm.Instruction) bool {
		return i.IsBuiltinCall() && asm.BuiltinFunc(i.Constant) == asm.FnGetAttachCookie
	}
	if len(f.Probe.sites()) > 0 && !hasCookies() && slices.ContainsFunc(program, asks) {
		return fmt.Errorf("%s: %w", f.Event, errNoCookies)
	}
	return nil
}

// multiOptions has a user probe's places. The kernel raises a site's semaphore for as long as the probe is there.
func (p *Probe) multiOptions() link.UprobeMultiOptions {
	options := link.UprobeMultiOptions{Addresses: slices.Clone(p.Offsets)}
	for i, site := range p.sites() {
		options.Addresses = append(options.Addresses, site.Offset)
		options.RefCtrOffsets = append(options.RefCtrOffsets, site.Semaphore)
		options.Cookies = append(options.Cookies, uint64(p.FirstCookie+i))
	}
	return options
}

// attachToSites makes a probe of each site of a USDT probe.
func (s *Set) attachToSites(f *Filter, pid int) error {
	for i, site := range f.Probe.sites() {
		// Without this, cilium/ebpf would make an entry in tracefs, which outlives the process.
		if s.Catalog.PMU("uprobe") == nil {
			return errors.New("this kernel was built without uprobes")
		}
		file, err := link.OpenExecutable(f.Probe.Path)
		if err != nil {
			return err
		}
		options := link.UprobeOptions{Address: site.Offset, RefCtrOffset: site.Semaphore, PID: max(pid, 0)}
		if hasCookies() {
			options.Cookie = uint64(f.Probe.FirstCookie + i)
		}
		attached, err := file.Uprobe("usdt", f.loaded, &options)
		if err != nil {
			return err
		}
		s.hooks = append(s.hooks, attached)
	}
	return nil
}
