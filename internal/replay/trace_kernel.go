package replay

import (
	"bytes"
	"debug/elf"
	"errors"
	"os"
	"path/filepath"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/elffile"
	"hotbee/internal/symbols/binaries"
)

// kcoreFolder is where perf record --kcore puts the kernel's text and symbols, inside the recording's folder.
const kcoreFolder = "kcore_dir"

// useSavedSymbols names the kernel's addresses by the list that was saved with its text.
func (r *Recording) useSavedSymbols() {
	if r.File.Folder == "" || r.options.Symbols.Kallsyms != "" {
		return
	}
	saved := filepath.Join(r.File.Folder, kcoreFolder, "kallsyms")
	if _, err := os.Stat(saved); err == nil {
		r.options.Symbols.Kallsyms = saved
	}
}

// kernelText is the kernel's code: from a copy of /proc/kcore, or else from vmlinux.
type kernelText struct {
	kcore, vmlinux *elffile.File
	// shift turns a runtime address into one of vmlinux.
	shift uint64
	// problem says why there is neither.
	problem error
}

func (r *Recording) openKernelText() kernelText {
	var text kernelText
	var places []string
	if r.File.Folder != "" {
		places = append(places, filepath.Join(r.File.Folder, kcoreFolder, "kcore"))
	}
	if kallsyms := r.options.Symbols.Kallsyms; kallsyms != "" {
		places = append(places, filepath.Join(filepath.Dir(kallsyms), "kcore"))
	}
	for _, place := range places {
		var err error
		if text.kcore, err = elffile.Open(place); err == nil {
			break
		} else if !errors.Is(err, os.ErrNotExist) {
			text.problem = err
		}
	}
	if name := r.options.Symbols.Vmlinux; name != "" {
		text.problem = text.openVmlinux(r, name)
	} else if text.kcore == nil && text.problem == nil {
		text.problem = errors.New("record with --kcore, or name its ELF file with --vmlinux")
	}
	return text
}

func (k *kernelText) openVmlinux(r *Recording, name string) error {
	file, err := elffile.Open(name)
	if err != nil {
		return err
	}
	recorded := r.kernel.buildID
	for _, id := range r.File.Header.BuildIDs {
		if id.Path == annex.KernelPath {
			recorded = id.ID
		}
	}
	// Older files pad a build ID with zeros.
	if found := file.BuildID(); len(recorded) > 0 && !bytes.Equal(bytes.TrimRight(recorded, "\x00"), bytes.TrimRight(found, "\x00")) {
		return errors.Join(&binaries.MismatchError{Path: name, Recorded: recorded, Found: found}, file.Close())
	}
	k.vmlinux = file
	symbols, err := file.Symbols()
	for _, symbol := range symbols {
		if symbol.Name == r.kernel.refSymbol && r.kernel.refAddr != 0 {
			k.shift = symbol.Addr - r.kernel.refAddr
		}
	}
	return err
}

// read returns at most size bytes. inImage says that the address can be in the kernel's image, which is all that vmlinux has.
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
