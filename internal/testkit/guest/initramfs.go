package guest

import (
	"bufio"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
)

// initramfs writes a cpio archive in the "newc" format, as described in the
// kernel's Documentation/driver-api/early-userspace/buffer-format.rst.
// Write errors stay in the bufio.Writer until finish.
type initramfs struct {
	w       *bufio.Writer
	written map[string]bool
}

func (a *initramfs) entry(name string, mode uint32, data []byte) {
	const headerSize = 110
	var padding [3]byte
	fmt.Fprintf(a.w, "070701%08x%08x%016x%08x%08x%08x%032x%08x%08x%s\x00%s",
		len(a.written), mode, 0, 1, 0, len(data), 0, len(name)+1, 0, name, padding[:-(headerSize+len(name)+1)&3])
	_, _ = a.w.Write(data)
	_, _ = a.w.Write(padding[:-len(data)&3])
	a.written[name] = true
}

func (a *initramfs) dir(name string) {
	if name != "/" && !a.written[name] {
		a.dir(path.Dir(name))
		a.entry(name, syscall.S_IFDIR|0o755, nil)
	}
}

func (a *initramfs) file(name string, data []byte) {
	a.dir(path.Dir(name))
	a.entry(name, syscall.S_IFREG|0o755, data)
}

// copy adds a file or a folder of this machine under an absolute name.
func (a *initramfs) copy(name, from string) error {
	return filepath.WalkDir(from, func(source string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		below, err := filepath.Rel(from, source)
		if err != nil {
			return err
		}
		if entry.IsDir() {
			a.dir(path.Join(name, below))
			return nil
		}
		data, err := os.ReadFile(source)
		a.file(path.Join(name, below), data)
		return err
	})
}

func (a *initramfs) finish() error {
	a.entry("TRAILER!!!", 0, nil)
	return a.w.Flush()
}
