//go:build !linux

package binaries

func readOwnMemory([]byte, uint64) bool { return false }
