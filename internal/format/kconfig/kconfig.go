// Package kconfig reads the options that a kernel was built with, and encodes them for a BPF program's externs.
package kconfig

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cilium/ebpf/btf"
)

// Parse returns each option's value as it is written. Options that are not set are left out.
func Parse(text string) map[string]string {
	options := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, ok := strings.Cut(strings.TrimSpace(line), "=")
		if ok && strings.HasPrefix(name, "CONFIG_") {
			options[name] = value
		}
	}
	return options
}

// Encode writes a value by libbpf's rules into a zeroed variable of the given type.
func Encode(variable []byte, declared btf.Type, value string) error {
	switch t := btf.UnderlyingType(declared).(type) {
	case *btf.Enum:
		state, ok := map[string]uint64{"n": 0, "y": 1, "m": 2}[value] // enum libbpf_tristate
		if !ok {
			return fmt.Errorf("an enum takes y, n or m, and its value is %s", value)
		}
		copy(variable, binary.LittleEndian.AppendUint64(nil, state))
		return nil
	case *btf.Array:
		if len(value) < 2 || value[0] != '"' || value[len(value)-1] != '"' {
			return fmt.Errorf("an array takes a string, and its value is %s", value)
		}
		copy(variable[:max(len(variable)-1, 0)], value[1:len(value)-1])
		return nil
	case *btf.Int:
		return encodeInteger(variable, t, value)
	}
	return errors.New("its type must be a number, a bool, a tristate or an array of char")
}

func encodeInteger(variable []byte, t *btf.Int, value string) error {
	isState := value == "y" || value == "n" || value == "m"
	switch {
	case len(variable) == 0 || len(variable) > 8:
		return fmt.Errorf("it is a number of %d bytes", len(variable))
	case t.Encoding == btf.Bool && (value == "y" || value == "1"):
		variable[0] = 1
		return nil
	case t.Encoding == btf.Bool && (value == "n" || value == "0"):
		return nil
	case t.Encoding == btf.Bool:
		return fmt.Errorf("a bool takes y or n, and its value is %s", value)
	case isState && len(variable) == 1:
		variable[0] = value[0]
		return nil
	}
	bits := 8 * len(variable)
	number, err := strconv.ParseUint(value, 0, bits)
	// A number of 64 bits takes either reading of them.
	if t.Encoding == btf.Signed && bits < 64 || err != nil && bits == 64 {
		var signed int64
		signed, err = strconv.ParseInt(value, 0, bits)
		number = uint64(signed)
	}
	if err != nil {
		return fmt.Errorf("its value, %s, does not fit the type %s", value, t.Name)
	}
	copy(variable, binary.LittleEndian.AppendUint64(nil, number))
	return nil
}
