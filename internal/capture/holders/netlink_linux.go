package holders

import (
	"encoding/binary"
	"iter"
	"syscall"

	"golang.org/x/sys/unix"
)

// routeSocket speaks rtnetlink to the namespace in which it was opened.
type routeSocket struct {
	fd     int
	buffer []byte
}

// dump returns the body of each answer to a request. An error ends the list.
func (r *routeSocket) dump(kind uint16, body []byte) (answers [][]byte) {
	request, err := binary.Append(nil, binary.NativeEndian, unix.NlMsghdr{
		Len: uint32(unix.SizeofNlMsghdr + len(body)), Type: kind, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP,
	})
	kernel := &unix.SockaddrNetlink{Family: unix.AF_NETLINK}
	if err != nil || unix.Sendto(r.fd, append(request, body...), 0, kernel) != nil {
		return nil
	}
	for {
		// The kernel queues each part before the call for the last one returns, so waiting could only hang.
		n, _, err := unix.Recvfrom(r.fd, r.buffer, unix.MSG_DONTWAIT)
		if err != nil {
			return answers
		}
		messages, err := syscall.ParseNetlinkMessage(append([]byte(nil), r.buffer[:n]...))
		if err != nil {
			return answers
		}
		for _, message := range messages {
			if message.Header.Type == unix.NLMSG_DONE || message.Header.Type == unix.NLMSG_ERROR {
				return answers
			}
			answers = append(answers, message.Data)
		}
	}
}

// attributes is a run of netlink attributes.
type attributes []byte

func (a attributes) all() iter.Seq2[uint16, attributes] {
	return func(yield func(uint16, attributes) bool) {
		for rest := a; len(rest) >= unix.SizeofNlAttr; {
			length := int(binary.NativeEndian.Uint16(rest))
			if length < unix.SizeofNlAttr || length > len(rest) {
				return
			}
			kind := binary.NativeEndian.Uint16(rest[2:]) &^ (unix.NLA_F_NESTED | unix.NLA_F_NET_BYTEORDER)
			if !yield(kind, rest[unix.SizeofNlAttr:length]) {
				return
			}
			rest = rest[min((length+3)&^3, len(rest)):]
		}
	}
}

// get returns the content of an attribute, or nil.
func (a attributes) get(kind uint16) attributes {
	for found, content := range a.all() {
		if found == kind {
			return content
		}
	}
	return nil
}

func (a attributes) text(kind uint16) string { return unix.ByteSliceToString(a.get(kind)) }

func (a attributes) u32(kind uint16) uint32 {
	if content := a.get(kind); len(content) == 4 {
		return binary.NativeEndian.Uint32(content)
	}
	return 0
}
