package record

import (
	"io"
	"slices"

	"hotbee/internal/capture/kcore"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/annex"
)

// keepsKernelCode is false for those who record without end, and would pay for the code again in every window.
func (o *Options) keepsKernelCode() bool {
	isLiveView := o.Path == "" && o.Windows.enabled()
	return !o.OnlyAtWork && !isLiveView
}

// codeReader copies functions out of the running kernel. It opens /proc/kcore for the first one.
type codeReader struct {
	memory  *kcore.Memory
	isTried bool
}

// read returns nil where the kernel does not allow it. That is usual, and annotate says what to do then.
func (r *codeReader) read(symbol annex.Symbol) []byte {
	if !r.isTried {
		r.isTried = true
		r.memory, _ = kcore.Open("/proc/kcore")
	}
	if r.memory == nil {
		return nil
	}
	reader := r.memory.Reader(kcore.Range{Start: symbol.Start, End: symbol.Start + symbol.Size})
	code := make([]byte, reader.Size())
	_, err := io.ReadFull(reader, code)
	if err != nil || symbol.Module != "" && !isStillLoaded(symbol) {
		return nil
	}
	return code
}

// isStillLoaded is asked after the copying, since a module that has gone leaves its memory to others.
func isStillLoaded(symbol annex.Symbol) bool {
	return slices.ContainsFunc(procfs.Modules(), func(m procfs.Module) bool {
		return m.Name == symbol.Module && symbol.Start-m.Start < m.Size
	})
}

func (r *codeReader) close() {
	if r.memory != nil {
		r.memory.Close()
	}
}
