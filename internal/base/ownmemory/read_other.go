//go:build !linux

package ownmemory

// Read always fails: only Linux is supported.
func Read([]byte, uint64) bool { return false }
