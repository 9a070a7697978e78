package hwtrace

import (
	"bytes"
	"debug/elf"
	"errors"
	"os"
	"path/filepath"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/elffile"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/kernelspace"
)

// kcoreFolder is where perf record --kcore puts the kernel's text and symbols, inside the recording's folder.
const kcoreFolder = "kcore_dir"

// SavedKallsyms is the path of the kernel's symbols that were saved with its text, or "".
func SavedKallsyms(file *perfdata.File) string {
	if file.Folder == "" {
		return ""
	}
	saved := filepath.Join(file.Folder, kcoreFolder, "kallsyms")
	if _, err := os.Stat(saved); err != nil {
		return ""
	}
	return saved
}

// kernelText is the kernel's code: from a copy of /proc/kcore, or else from vmlinux.
type kernelText struct {
	kcore, vmlinux *elffile.File
	// shift turns a runtime address into one of vmlinux.
	shift uint64
	// problem says why there is neither.
	problem error
}

func openKernelText(file *perfdata.File, image kernelspace.Image, symbols binaries.Options) kernelText {
	var text kernelText
	var places []string
	if file.Folder != "" {
		places = append(places, filepath.Join(file.Folder, kcoreFolder, "kcore"))
	}
	if kallsyms := symbols.Kallsyms; kallsyms != "" {
		places = append(places, filepath.Join(filepath.Dir(kallsyms), "kcore"))
	}
	for _, place := range places {
		kcore, err := elffile.Open(place)
		if err == nil {
			text.kcore = kcore
			break
		}
		if !errors.Is(err, os.ErrNotExist) {
			text.problem = err
		}
	}
	if name := symbols.Vmlinux; name != "" {
		text.problem = text.openVmlinux(name, image, &file.Header)
	} else if text.kcore == nil && text.problem == nil {
		text.problem = errors.New("record with --kcore, or name its ELF file with --vmlinux")
	}
	return text
}

func (k *kernelText) openVmlinux(name string, image kernelspace.Image, header *perfdata.Header) error {
	file, err := elffile.Open(name)
	if err != nil {
		return err
	}
	recorded := image.BuildID
	for _, id := range header.BuildIDs {
		if id.Path == annex.KernelPath {
			recorded = id.ID
		}
	}
	// Older files pad a build ID with zeros.
	found := file.BuildID()
	matches := bytes.Equal(bytes.TrimRight(recorded, "\x00"), bytes.TrimRight(found, "\x00"))
	if len(recorded) > 0 && !matches {
		return errors.Join(&binaries.MismatchError{Path: name, Recorded: recorded, Found: found}, file.Close())
	}
	k.vmlinux = file
	symbols, err := file.Symbols()
	for _, symbol := range symbols {
		if symbol.Name == image.RefSymbol && image.RefAddr != 0 {
			k.shift = symbol.Addr - image.RefAddr
		}
	}
	return err
}

// read returns at most size bytes.
// inImage says that the address can be in the kernel's image, which is all that vmlinux has.
func (k *kernelText) read(addr, size uint64, inImage bool) []byte {
	code := readLoaded(k.kcore, addr, size)
	if len(code) == 0 && inImage {
		code = readLoaded(k.vmlinux, addr+k.shift, size)
	}
	return code
}

func readLoaded(file *elffile.File, addr, size uint64) []byte {
	if file == nil {
		return nil
	}
	for _, s := range file.Segments {
		if offset := addr - s.Addr; s.Type == elf.PT_LOAD && offset < s.FileSize {
			// A segment that cannot be read is reported as code that is missing.
			code, _ := file.Read(s.Offset+offset, min(size, s.FileSize-offset))
			return code
		}
	}
	return nil
}

func (k *kernelText) close() {
	for _, file := range []*elffile.File{k.kcore, k.vmlinux} {
		if file != nil {
			_ = file.Close() // it was only read
		}
	}
}
