package holders

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/wire"
)

// linkFacts is what a link says of itself.
type linkFacts struct {
	program      uint32
	hook, target string
	// place is set where target is only a number, which a query of the place may put a name to.
	place uint64
	// vague says that a perf event's descriptor may tell more, as it does before Linux 6.6.
	vague        bool
	structOpsMap uint32
}

// updateLinks opens each link only once: while it is open here, its owner's close does not detach it.
func (sc *Scanner) updateLinks(ctx context.Context) {
	links := make(map[uint32]*linkFacts, len(sc.links))
	var names kernelNames
	for id, err := range bpfinfo.Links.IDs(0) {
		if err != nil || ctx.Err() != nil {
			break
		}
		facts := sc.links[id]
		if facts == nil {
			facts = readLink(id, &names)
		}
		if facts != nil {
			links[id], sc.newestLink = facts, max(sc.newestLink, id)
		}
	}
	sc.links = links
}

// newlyLinked returns the programs that gained a link since the last scan. If none did, it costs one system call.
func (sc *Scanner) newlyLinked(ctx context.Context) (programs []uint32) {
	known := sc.newestLink
	for _, err := range bpfinfo.Links.IDs(known) {
		if err != nil {
			return nil
		}
		sc.updateLinks(ctx)
		for id, facts := range sc.links {
			if id > known && facts.program != 0 {
				programs = append(programs, facts.program)
			}
		}
		break
	}
	return programs
}

func (s *scan) useLinks() {
	for _, id := range slices.Sorted(maps.Keys(s.links)) {
		switch facts := s.links[id]; {
		case facts.place != 0:
			s.placed[placement{facts.program, facts.hook, facts.place}] = id
		case facts.hook != "" && !facts.vague:
			s.attach(facts.program, annex.Attachment{Hook: facts.hook, Target: facts.target, LinkID: id})
		}
	}
}

// useUnnamedLinks falls back on what links say where nothing else told more. A quick scan did not look everywhere.
func (s *scan) useUnnamedLinks() {
	if s.scope.Quick {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(s.links)) {
		facts := s.links[id]
		holders := s.table[facts.program]
		isStillUnnamed := s.placed[placement{facts.program, facts.hook, facts.place}] == id
		isAllThatIsKnown := facts.vague && holders != nil && len(holders.Attachments) == 0
		if isStillUnnamed || isAllThatIsKnown {
			s.attach(facts.program, annex.Attachment{Hook: facts.hook, Target: facts.target, LinkID: id})
		}
	}
}

// linkInfo is struct bpf_link_info. Offsets in this file are within its union.
type linkInfo struct {
	kind, _, program, _ uint32
	union               [64]byte
}

func (l *linkInfo) u32(at int) uint32 { return binary.NativeEndian.Uint32(l.union[at:]) }
func (l *linkInfo) u64(at int) uint64 { return binary.NativeEndian.Uint64(l.union[at:]) }

// readArray has the kernel fill a buffer of count elements, and returns it with the description that came along.
func readArray(id uint32, pointerAt, countAt, count, size int) ([]byte, linkInfo) {
	var info linkInfo
	fd, err := bpfinfo.Links.Open(id)
	if err != nil {
		return nil, info
	}
	defer unix.Close(fd)
	data := make([]byte, count*size)
	var pins runtime.Pinner
	pins.Pin(&data[0])
	defer pins.Unpin()
	binary.NativeEndian.PutUint64(info.union[pointerAt:], uint64(uintptr(unsafe.Pointer(&data[0]))))
	binary.NativeEndian.PutUint32(info.union[countAt:], uint32(count))
	if bpfinfo.Query(fd, &info) != nil {
		return nil, info
	}
	return data, info
}

func readText(id uint32, pointerAt, lengthAt int) (string, linkInfo) {
	data, info := readArray(id, pointerAt, lengthAt, unix.PathMax, 1)
	return wire.Text(data), info
}

// Values of enum bpf_link_type.
const (
	linkRawTracepoint = iota + 1
	linkTracing
	linkCgroup
	linkIterator
	linkNamespace
	linkXDP
	linkPerfEvent
	linkKprobeMulti
	linkStructOps
	linkNetfilter
	linkTCX
	linkUprobeMulti
	linkNetkit
	linkSocketMap
)

// readLink returns nil for a link that is gone, or not yet complete.
func readLink(id uint32, names *kernelNames) *linkFacts {
	info, ok := describe[linkInfo](bpfinfo.Links, id)
	if !ok {
		return nil
	}
	f := &linkFacts{program: info.program}
	placeAt := func(hook, kind string, place uint64) {
		if place != 0 { // or else the place is gone
			f.hook = hook
			f.target = fmt.Sprintf("%s %d", kind, place)
			f.place = place
		}
	}
	switch info.kind {
	case linkRawTracepoint:
		f.hook = "raw_tracepoint"
		f.target, _ = readText(id, 0, 8)
	case linkIterator:
		f.hook = "iter"
		f.target, _ = readText(id, 0, 8)
	case linkTracing:
		f.hook, f.target = names.tracingTarget(info.program, info.u32(0), info.u32(4), info.u32(8))
	case linkCgroup:
		placeAt(hookName(cgroupHooks, info.u32(8)), "cgroup", info.u64(0))
	case linkNamespace:
		placeAt(hookName(namespaceHooks, info.u32(4)), "netns", uint64(info.u32(0)))
	case linkXDP:
		placeAt("xdp", "ifindex", uint64(info.u32(0)))
	case linkTCX, linkNetkit:
		placeAt(hookName(interfaceHooks, info.u32(4)), "ifindex", uint64(info.u32(0)))
	case linkSocketMap:
		placeAt(hookName(socketMapHooks, info.u32(4)), "map", uint64(info.u32(0)))
	case linkStructOps:
		f.structOpsMap = info.u32(0)
	case linkNetfilter:
		f.hook, f.target = "netfilter", netfilterTarget(info.u32(0), info.u32(4))
	case linkPerfEvent:
		f.readPerfEvent(id, info, names)
	case linkKprobeMulti:
		f.readKprobes(id, info, names)
	case linkUprobeMulti:
		f.readUprobes(id, info)
	default:
		f.hook = fmt.Sprintf("link_type_%d", info.kind)
	}
	if f.hook != "" && f.target == "" && info.kind <= linkSocketMap {
		f.vague = true
	}
	return f
}

func (f *linkFacts) readPerfEvent(id uint32, info linkInfo, names *kernelNames) {
	hooks := []string{1: "uprobe", "uretprobe", "kprobe", "kretprobe", "tracepoint"} // enum bpf_perf_event_type
	const countingEvent = 6
	f.hook = "perf_event"
	switch kind := info.u32(0); {
	case kind == countingEvent:
		f.target = eventName(info.u32(16), info.u64(8))
	case kind > 0 && kind < countingEvent:
		name, probe := readText(id, 8, 16)
		f.hook = hooks[kind]
		if name == "" && strings.HasPrefix(f.hook, "k") {
			name = names.at(probe.u64(24))
		}
		f.target = withOffset(name, uint64(probe.u32(20)))
	}
}

// fewProbes is how many of a link's probes are worth naming one by one.
const fewProbes = 3

func (f *linkFacts) readKprobes(id uint32, info linkInfo, names *kernelNames) {
	f.hook = []string{"kprobe", "kretprobe"}[info.u32(12)&1]
	f.target = listProbes(id, 0, 8, int(info.u32(8)), names.at)
}

func (f *linkFacts) readUprobes(id uint32, info linkInfo) {
	f.hook = []string{"uprobe", "uretprobe"}[info.u32(40)&1]
	count := int(info.u32(36))
	path, _ := readText(id, 0, 32)
	f.target = listProbes(id, 8, 36, count, func(offset uint64) string { return withOffset(path, offset) })
	if count > fewProbes {
		f.target += " in " + path
	}
}

func listProbes(id uint32, pointerAt, countAt, count int, name func(uint64) string) string {
	if count == 0 {
		return ""
	}
	if count > fewProbes {
		return fmt.Sprintf("%d functions", count)
	}
	data, _ := readArray(id, pointerAt, countAt, count, 8)
	var names []string
	for word := range slices.Chunk(data, 8) {
		names = append(names, name(binary.NativeEndian.Uint64(word)))
	}
	return strings.Join(names, " ")
}

func withOffset(name string, offset uint64) string {
	if offset == 0 {
		return name
	}
	return fmt.Sprintf("%s+%#x", name, offset)
}

func netfilterTarget(family, hook uint32) string {
	families := map[uint32]string{unix.NFPROTO_IPV4: "ipv4", unix.NFPROTO_IPV6: "ipv6"}
	hooks := []string{"prerouting", "input", "forward", "output", "postrouting"}
	if families[family] == "" || hook >= uint32(len(hooks)) {
		return fmt.Sprintf("family %d hook %d", family, hook)
	}
	return families[family] + " " + hooks[hook]
}
