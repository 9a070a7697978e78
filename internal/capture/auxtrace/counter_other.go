//go:build linux && !amd64

package auxtrace

// readCounter is unknown here. CoreSight's timestamps are whole, and need no reference.
func readCounter() uint64 { return 0 }
