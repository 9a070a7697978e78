package annotate

import (
	"fmt"
	"slices"

	"hotbee/internal/profile"
)

// locate finds an offset in the result's first function, or in the first that has the size asked for.
func locate(result *Result, wanted place) error {
	i := slices.IndexFunc(result.Functions, func(f *Function) bool { return wanted.size == 0 || f.Size == wanted.size })
	if i < 0 {
		return fmt.Errorf("%s has %#x bytes in the recording and %#x in the log: "+
			"another kernel or build made other code, in which offsets differ",
			result.Name, result.Functions[0].Size, wanted.size)
	}
	if len(result.Functions) > 1 {
		result.note(profile.Notice{Kind: profile.SeveralFunctions, Count: uint64(len(result.Functions))})
	}
	f := result.Functions[i]
	result.Functions = []*Function{f}
	result.Total = f.Total
	addr := f.Addr + wanted.offset
	block := blockAt(f.Blocks, addr)
	switch {
	case wanted.offset >= f.Size && f.Size > 0:
		return fmt.Errorf("offset %#x lies outside %s, which has %#x bytes", wanted.offset, f.Name, f.Size)
	case block == nil:
		return fmt.Errorf("the recording lacks the native addresses of %s, so offset %#x cannot be placed",
			f.Name, wanted.offset)
	}
	result.Position = &Position{Offset: wanted.offset, Line: block.Line, Addr: addr}
	if native := block.nativeAt(addr); native != nil && native.Addr != addr {
		result.Position.Addr = native.Addr
		result.note(profile.Notice{Kind: profile.OffsetInsideInsn, Offset: wanted.offset})
	} else if before := blockAt(f.Blocks, addr-1); before != nil {
		if call := before.nativeAt(addr - 1); call != nil && call.Class.IsCall() {
			result.Position.Caller = before.Line
		}
	}
	return nil
}
