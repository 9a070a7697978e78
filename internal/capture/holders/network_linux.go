package holders

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"hotbee/internal/format/annex"
)

// scanNetwork visits each network namespace that a process or 'ip netns' keeps, starting with this thread's own.
func (s *scan) scanNetwork() {
	if !s.wants(ebpf.XDP, ebpf.SchedCLS, ebpf.SchedACT, ebpf.FlowDissector, ebpf.SkLookup) {
		return
	}
	runtime.LockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		runtime.UnlockOSThread()
		return
	}
	defer home.Close()
	paths, _ := filepath.Glob("/run/netns/*")
	for _, pid := range s.pids {
		paths = append(paths, fmt.Sprintf("/proc/%d/ns/net", pid))
	}

	seen := map[uint64]bool{}
	for _, path := range append([]string{home.Name()}, paths...) {
		var stat unix.Stat_t
		if s.ctx.Err() != nil || unix.Stat(path, &stat) != nil || seen[stat.Ino] {
			continue
		}
		seen[stat.Ino] = true
		s.visitNamespace(path, stat.Ino, path == home.Name())
	}
	// A thread that cannot come home stays locked, so that no other goroutine gets it.
	if len(seen) == 1 || unix.Setns(int(home.Fd()), unix.CLONE_NEWNET) == nil {
		runtime.UnlockOSThread()
	}
}

func (s *scan) visitNamespace(path string, inode uint64, home bool) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	name, suffix := fmt.Sprintf("netns %d", inode), ""
	if filepath.Dir(path) == "/run/netns" {
		name = "netns " + filepath.Base(path)
	}
	if !home {
		suffix = " in " + name
		if unix.Setns(fd, unix.CLONE_NEWNET) != nil {
			return
		}
	}
	s.query(s.wanted(namespaceHooks), fd, inode, name)

	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return
	}
	defer unix.Close(socket)
	route := &routeSocket{socket, make([]byte, 64<<10)}
	interfaces := s.scanInterfaces(route, suffix)
	if s.wants(ebpf.SchedCLS, ebpf.SchedACT) {
		s.scanFilters(route, interfaces)
	}
}

// scanInterfaces finds XDP, tcx and netkit programs, and returns the interfaces' names by index.
func (s *scan) scanInterfaces(route *routeSocket, suffix string) map[uint32]string {
	names, hooks := map[uint32]string{}, s.wanted(interfaceHooks)
	for _, message := range route.dump(unix.RTM_GETLINK, make([]byte, unix.SizeofIfInfomsg)) {
		if len(message) < unix.SizeofIfInfomsg {
			continue
		}
		index, fields := binary.NativeEndian.Uint32(message[4:]), attributes(message[unix.SizeofIfInfomsg:])
		names[index] = fields.text(unix.IFLA_IFNAME) + suffix
		for _, mode := range []uint16{unix.IFLA_XDP_DRV_PROG_ID, unix.IFLA_XDP_SKB_PROG_ID, unix.IFLA_XDP_HW_PROG_ID} {
			s.attachAt(placement{fields.get(unix.IFLA_XDP).u32(mode), "xdp", uint64(index)}, names[index])
		}
		s.query(hooks, int(index), uint64(index), names[index])
	}
	return names
}

// tcMessage is struct tcmsg.
type tcMessage struct{ Family, Interface, Handle, Parent, Info uint32 }

// From linux/pkt_sched.h, pkt_cls.h and tc_act/tc_bpf.h. Filters and actions number kind and options alike.
const (
	tcIngress, tcEgress = 0xfffffff2, 0xfffffff3
	tcKind, tcOptions   = 1, 2
	classifierProgram   = 11 // TCA_BPF_ID
	actionProgram       = 9  // TCA_ACT_BPF_ID
)

// actionLists says which of a classifier's options holds its actions.
var actionLists = map[string]uint16{"bpf": 1, "matchall": 2, "basic": 3, "flower": 3, "fw": 4, "u32": 7}

// dumpTC lists queueing disciplines or filters.
func (r *routeSocket) dumpTC(kind uint16, request tcMessage, visit func(tcMessage, attributes)) {
	body, _ := binary.Append(nil, binary.NativeEndian, request) // a struct of numbers always encodes
	for _, message := range r.dump(kind, body) {
		var head tcMessage
		if n, err := binary.Decode(message, binary.NativeEndian, &head); err == nil {
			visit(head, message[n:])
		}
	}
}

// scanFilters finds the programs that tc filters and their actions run.
func (s *scan) scanFilters(route *routeSocket, interfaces map[uint32]string) {
	route.dumpTC(unix.RTM_GETQDISC, tcMessage{}, func(qdisc tcMessage, fields attributes) {
		list := func(hook string, parent uint32) {
			at := annex.Attachment{Hook: hook, Target: interfaces[qdisc.Interface]}
			request := tcMessage{Interface: qdisc.Interface, Parent: parent}
			route.dumpTC(unix.RTM_GETTFILTER, request, func(_ tcMessage, filter attributes) {
				for _, program := range filterPrograms(filter) {
					s.attach(program, at)
				}
			})
		}
		switch kind := fields.text(tcKind); {
		case kind == "clsact":
			list("tc_ingress", tcIngress)
			list("tc_egress", tcEgress)
		case kind == "ingress":
			list("tc_ingress", tcIngress)
		case qdisc.Handle != 0:
			list("tc_egress", qdisc.Handle)
		}
	})
}

func filterPrograms(filter attributes) (programs []uint32) {
	kind, options := filter.text(tcKind), filter.get(tcOptions)
	if kind == "bpf" {
		programs = append(programs, options.u32(classifierProgram))
	}
	for _, action := range options.get(actionLists[kind]).all() {
		if action.text(tcKind) == "bpf" {
			programs = append(programs, action.get(tcOptions).u32(actionProgram))
		}
	}
	return programs
}
