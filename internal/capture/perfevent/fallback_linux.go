package perfevent

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/host"
	"hotbee/internal/format/perfdata"
)

// openWithFallbacks settles for less than was asked, if need be. Only an event's first descriptor may,
// since all must share one attr.
func (s *Set) openWithFallbacks(h *Handle, at Place) (int, error) {
	e := h.Event
	fd, err := s.request(h, at)
	if err == nil || len(h.Descriptors) > 0 {
		return fd, err
	}
	if isDenied(err) && e.Attr.RegsIntr != 0 {
		fd, err = s.openWithoutRegisters(h, at)
	}
	// A tracepoint fires in the kernel, so in user mode it would silently see nothing.
	if isDenied(err) && !e.LevelsSet && at.Tid != Any && e.Attr.Type != perfdata.PMUTracepoint {
		fd, err = s.openInUserMode(h, at, err)
	}
	// This comes last, so that a lack of privilege breaks up no group.
	if err != nil && !errors.Is(err, unix.ESRCH) && e.Member && (e.Weak || h.leader.Event.Weak) {
		fd, err = s.openOutsideGroup(h, at)
	}
	return fd, err
}

func (s *Set) request(h *Handle, at Place) (int, error) {
	request := Request{
		Name:         h.Event.Name,
		Attr:         &h.Event.Attr,
		Tid:          at.Tid,
		CPU:          at.CPU,
		Group:        Any,
		Cgroup:       h.Cgroup,
		AnyPrecision: h.Event.MaxPrecise && len(h.Descriptors) == 0,
		SidesSet:     h.Event.SidesSet,
	}
	if h.leader != nil {
		leaderFD, isOpen := h.leader.fdAt[at]
		if !isOpen {
			return -1, unix.ESRCH
		}
		request.Group = leaderFD
	}
	if s.Opener == nil {
		s.Opener = &Opener{}
	}
	return s.Opener.Open(request)
}

func (s *Set) openWithoutRegisters(h *Handle, at Place) (int, error) {
	h.Event.Attr.SampleType &^= perfdata.SampleRegsIntr
	h.Event.Attr.RegsIntr = 0
	fd, err := s.request(h, at)
	if err == nil {
		s.LacksRegisters = true
	}
	return fd, err
}

// openInUserMode leaves the event narrowed unless that is denied too, even if it then fails for another reason.
func (s *Set) openInUserMode(h *Handle, at Place, refusal error) (int, error) {
	e := h.Event
	asked := e.Attr
	e.KeepToUserMode()
	if s.Rings != nil {
		// Recent kernels want a privilege for kernel frames even where no sample could have any.
		e.Attr.Flags |= perfdata.FlagExcludeCallchainKernel
	}
	fd, err := s.request(h, at)
	if isDenied(err) {
		e.Attr = asked
		return -1, refusal
	}
	e.Name = withUserModifier(e.Name)
	s.Narrowed = host.Explain(refusal, host.SampleKernel)
	return fd, err
}

func withUserModifier(name string) string {
	if strings.HasSuffix(name, "/") || strings.Contains(name, ":") {
		return name + "u"
	}
	return name + ":u"
}

// openOutsideGroup makes a member the leader of the rest of its weak group,
// since a recording's header can describe only groups whose events are adjacent.
func (s *Set) openOutsideGroup(h *Handle, at Place) (int, error) {
	const startFlags = perfdata.FlagDisabled | perfdata.FlagEnableOnExec
	h.Event.Attr.Flags |= h.leader.Event.Attr.Flags & startFlags
	h.Event.Member = false
	h.Event.Weak = true
	h.leader = nil
	return s.request(h, at)
}
