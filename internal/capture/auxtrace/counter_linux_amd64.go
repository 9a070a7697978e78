package auxtrace

// readCounter is the time stamp counter, of which Intel PT's packets have only the low bits.
func readCounter() uint64
