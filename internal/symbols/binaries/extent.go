package binaries

// Extent bounds the function around a file offset, by its symbol or else by .eh_frame.
func (b *Binary) Extent(fileOffset uint64) (start, size uint64, ok bool) {
	if symbol, ok := b.Symbol(fileOffset); ok {
		return symbol.Start, symbol.Size, true
	}
	addr, ok := b.file.Address(fileOffset)
	if !ok {
		return 0, 0, false
	}
	first, size, ok := b.ehFrame().Extent(addr)
	return fileOffset - (addr - first), size, ok
}
