// Package kcore copies code out of the running kernel, through /proc/kcore.
package kcore

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/kallsyms"
)

// Range is a range of kernel addresses.
type Range struct{ Start, End uint64 }

// Memory is the kernel's address space.
type Memory struct {
	file *os.File
	core *elf.File
}

// Open opens /proc/kcore, or a file like it.
func Open(path string) (*Memory, error) {
	file, err := os.Open(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("this kernel has no %s (CONFIG_PROC_KCORE); "+
			"record without --kcore, and give readers --vmlinux", path)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("cannot read %s: it needs root with CAP_SYS_RAWIO, and a kernel that is not locked down", path)
	case err != nil:
		return nil, err
	}
	core, err := elf.NewFile(file)
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("cannot read %s, which containers often mask: %w", path, err)
	}
	return &Memory{file, core}, nil
}

// Close releases the file.
func (m *Memory) Close() { m.file.Close() }

// Reader reads as much of a range as lies in the segment where it starts, which may be nothing.
func (m *Memory) Reader(r Range) *io.SectionReader {
	for _, segment := range m.core.Progs {
		if offset := r.Start - segment.Vaddr; segment.Type == elf.PT_LOAD && offset < segment.Filesz {
			return io.NewSectionReader(m.file, int64(segment.Off+offset), int64(min(r.End-r.Start, segment.Filesz-offset)))
		}
	}
	return io.NewSectionReader(m.file, 0, 0)
}

// Copy writes the ranges as a core file of its own.
func (m *Memory) Copy(w io.Writer, ranges []Range) error {
	const headerSize, segmentSize, align = 64, 56, 4096
	ranges = slices.DeleteFunc(slices.Clone(ranges), func(r Range) bool { return m.Reader(r).Size() == 0 })
	header := elf.Header64{
		Type: uint16(elf.ET_CORE), Machine: uint16(m.core.Machine), Version: uint32(elf.EV_CURRENT),
		Phoff: headerSize, Ehsize: headerSize, Phentsize: segmentSize, Phnum: uint16(len(ranges)),
	}
	copy(header.Ident[:], elf.ELFMAG+string([]byte{byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)}))
	head := make([]byte, (headerSize+segmentSize*len(ranges)+align-1)&^(align-1))
	parts, offset := []io.Reader{bytes.NewReader(head)}, uint64(len(head))
	var segments []elf.Prog64
	for _, r := range ranges {
		code := m.Reader(r)
		size := uint64(code.Size())
		segments = append(segments, elf.Prog64{
			Type:   uint32(elf.PT_LOAD),
			Flags:  uint32(elf.PF_R | elf.PF_W | elf.PF_X),
			Off:    offset,
			Vaddr:  r.Start,
			Filesz: size,
			Memsz:  size,
			Align:  align,
		})
		parts = append(parts, code)
		offset += size
	}
	_, err := binary.Encode(head, binary.LittleEndian, header)
	if err == nil {
		_, err = binary.Encode(head[headerSize:], binary.LittleEndian, segments)
	}
	if err == nil {
		_, err = io.Copy(w, io.MultiReader(parts...))
	}
	return err
}

// Text finds all code that no BPF program holds, in whole pages and in order: the kernel's, the modules',
// and the trampolines of BPF, ftrace and kprobes. symbols is the text of /proc/kallsyms.
func Text(symbols []byte, modules []procfs.Module) ([]Range, error) {
	var image Range
	var ranges []Range
	page := uint64(os.Getpagesize())
	for line := range bytes.Lines(symbols) {
		if !bytes.HasSuffix(line, []byte("text\n")) && !bytes.HasSuffix(line, []byte("]\n")) {
			continue
		}
		fields := append(strings.Fields(string(line)), "", "", "")
		addr, _ := strconv.ParseUint(fields[0], 16, 64)
		switch name, owner := fields[2], fields[3]; {
		case name == "_stext":
			image.Start = addr
		case name == "_etext":
			image.End = addr
		case owner == "[bpf]" && !strings.HasPrefix(name, "bpf_prog_"), strings.HasPrefix(owner, "[__builtin__"):
			ranges = append(ranges, Range{addr, addr + page}) // none is longer
		}
	}
	if image.Start == 0 || image.End <= image.Start {
		return nil, kallsyms.ErrHidden
	}
	for _, module := range modules {
		ranges = append(ranges, Range{module.Start, module.Start + module.Size})
	}
	ranges = append(ranges, image)
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.Start, b.Start) })
	var merged []Range
	for _, r := range ranges {
		r = Range{r.Start &^ (page - 1), (r.End + page - 1) &^ (page - 1)}
		if last := len(merged) - 1; last >= 0 && r.Start <= merged[last].End {
			merged[last].End = max(merged[last].End, r.End)
		} else {
			merged = append(merged, r)
		}
	}
	return merged, nil
}
