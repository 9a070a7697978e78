package guest

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ulikunitz/xz"
)

// modules are in every guest, for modprobe and for the kernel to load on demand.
var modules = []string{
	"virtio_pci", "virtio_blk", // the disk that carries files out
	"dummy", "veth", "tun", "sch_ingress", "cls_bpf", "act_bpf", "cls_matchall", "tcp_diag",
}

var moduleDepends = regexp.MustCompile("\x00depends=([^\x00]+)")

// copyModules puts the named modules into dir, uncompressed and with all that
// they depend on. One that is not among the files is taken to be built in.
func copyModules(files map[string]string, dir string, names []string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range names {
		code, err := readModule(files, name+".ko")
		if err != nil {
			return err
		}
		if code == nil {
			continue
		}
		if err := os.WriteFile(filepath.Join(dir, name+".ko"), code, 0o644); err != nil {
			return err
		}
		if depends := moduleDepends.FindSubmatch(code); depends != nil {
			if err := copyModules(files, dir, strings.Split(string(depends[1]), ",")); err != nil {
				return err
			}
		}
	}
	return nil
}

func readModule(files map[string]string, name string) ([]byte, error) {
	if path, ok := files[name]; ok {
		return os.ReadFile(path)
	}
	path, ok := files[name+".xz"]
	if !ok {
		return nil, nil
	}
	packed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	r, err := xz.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
