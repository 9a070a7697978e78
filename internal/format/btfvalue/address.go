package btfvalue

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// networkBytes reads what is spelled in network order: an IP or MAC address, htons(N) or htonl(N).
// It returns nil for any other text.
func networkBytes(spelled string) []byte {
	const macSize = 6
	if address, err := netip.ParseAddr(spelled); err == nil && address.Zone() == "" {
		return address.AsSlice()
	}
	if mac, err := net.ParseMAC(spelled); err == nil && len(mac) == macSize && strings.ContainsAny(spelled, ":-") {
		return mac
	}
	call, closed := strings.CutSuffix(spelled, ")")
	function, digits, _ := strings.Cut(call, "(")
	size := map[string]int{"htons": 2, "htonl": 4}[function]
	if !closed || size == 0 {
		return nil
	}
	base := 10
	if hex, ok := strings.CutPrefix(digits, "0x"); ok {
		base = 16
		digits = hex
	}
	number, err := strconv.ParseUint(digits, base, 8*size)
	if err != nil {
		return nil
	}
	return binary.BigEndian.AppendUint64(nil, number)[8-size:]
}

// prefixBytes reads a network such as 10.0.0.0/8 as the key of an LPM trie, or returns nil.
func prefixBytes(spelled string) []byte {
	prefix, err := netip.ParsePrefix(spelled)
	if err != nil {
		return nil
	}
	return append(binary.LittleEndian.AppendUint32(nil, uint32(prefix.Bits())), prefix.Addr().AsSlice()...)
}

// address writes text in network order, and reports whether it was such text.
func (e *encoder) address(n *node, offset int, spelled string) (bool, error) {
	data := networkBytes(spelled)
	if data == nil && n.kind == kindStruct && len(n.members) > 1 && n.members[0].bits == 32 {
		data = prefixBytes(spelled)
	}
	if data == nil {
		return false, nil
	}
	// As in C, a wider number can hold the result of htons.
	if strings.HasPrefix(spelled, "hton") && n.kind <= kindSigned && n.bits > 8*len(data) {
		data = append(data, make([]byte, n.bits/8-len(data))...)
	}
	if n.bits != 8*len(data) || offset%8 != 0 {
		const text = "%q takes %d whole bytes, and %s has %d bits"
		return true, &FieldError{Problem: fmt.Sprintf(text, spelled, len(data), strings.TrimSpace(n.name), n.bits)}
	}
	return true, e.setBytes(offset, data)
}

func (e *encoder) setBytes(offset int, data []byte) error {
	for i, b := range data {
		if err := e.set(offset+8*i, 0xff, b); err != nil {
			return err
		}
	}
	return nil
}
