package bpfinfo

import "hotbee/internal/format/bpfprog"

// Types returns a BTF object, parsed. One that cannot be had is nil, which costs a program only names and lines.
func Types(id uint32) *bpfprog.BTF {
	if id == 0 {
		return nil
	}
	object, err := BTFByID(id)
	if err != nil {
		return nil
	}
	types, err := bpfprog.ParseBTF(id, object.Data)
	if err != nil {
		return nil
	}
	return types
}

// TypesCache reads each BTF object once.
type TypesCache map[uint32]*bpfprog.BTF

// Get is Types, remembered.
func (c TypesCache) Get(id uint32) *bpfprog.BTF {
	types, known := c[id]
	if !known {
		types = Types(id)
		c[id] = types
	}
	return types
}
