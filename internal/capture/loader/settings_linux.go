package loader

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/features"
	"golang.org/x/sys/unix"

	"hotbee/internal/format/bpfelf"
	"hotbee/internal/format/kconfig"
)

// settingsMap has the name by which cilium/ebpf knows to freeze it, so that the verifier sees constants.
const settingsMap = ".kconfig"

// settings lays out the values of __kconfig externs in one map.
type settings struct {
	data    []byte
	offsets map[*bpfelf.Extern]int
}

func newSettings() *settings { return &settings{offsets: map[*bpfelf.Extern]int{}} }

func (s *settings) resolve(instruction *asm.Instruction, extern *bpfelf.Extern) error {
	if _, known := s.offsets[extern]; !known {
		value, err := encodeSetting(extern)
		if err != nil {
			return err
		}
		s.offsets[extern] = len(s.data)
		s.data = append(s.data, value...)
		s.data = append(s.data, make([]byte, 8-len(value)%8)...)
	}
	instruction.Src = asm.PseudoMapValue
	instruction.Constant = (int64(s.offsets[extern]) + instruction.Constant) << 32
	*instruction = instruction.WithReference(settingsMap)
	return nil
}

func (s *settings) mapSpec() *ebpf.MapSpec {
	return &ebpf.MapSpec{
		Name:       settingsMap,
		Type:       ebpf.Array,
		KeySize:    4,
		ValueSize:  uint32(len(s.data)),
		MaxEntries: 1,
		Flags:      unix.BPF_F_RDONLY_PROG,
		Contents:   []ebpf.MapKV{{Key: uint32(0), Value: s.data}},
	}
}

func encodeSetting(extern *bpfelf.Extern) ([]byte, error) {
	const largest = 1 << 20
	size, err := btf.Sizeof(extern.Type)
	if err != nil {
		return nil, err
	}
	if size > largest {
		return nil, fmt.Errorf("its type takes %d bytes, which no setting does", size)
	}
	variable := make([]byte, size)
	value, err := lookUpSetting(extern.Name)
	if errors.Is(err, errNoExtern) && extern.Weak {
		return variable, nil
	}
	if err != nil {
		return nil, err
	}
	return variable, kconfig.Encode(variable, extern.Type, value)
}

func lookUpSetting(name string) (string, error) {
	switch name {
	case "LINUX_KERNEL_VERSION":
		version, err := features.LinuxVersionCode()
		return strconv.FormatUint(uint64(version), 10), err
	case "LINUX_HAS_SYSCALL_WRAPPER":
		// A probe would need a mounted tracefs, and x86-64 and arm64 have both had wrappers since Linux 4.19.
		return "1", nil
	case "LINUX_HAS_BPF_COOKIE":
		err := features.HaveProgramHelper(ebpf.Kprobe, asm.FnGetAttachCookie)
		if errors.Is(err, ebpf.ErrNotSupported) {
			return "0", nil
		}
		return "1", err
	}
	if !strings.HasPrefix(name, "CONFIG_") {
		return "", errNoExtern
	}
	options, err := kernelOptions()
	if err != nil {
		return "", err
	}
	value, ok := options[name]
	if !ok {
		return "", errNoExtern
	}
	return value, nil
}

var kernelOptions = sync.OnceValues(func() (map[string]string, error) {
	var system unix.Utsname
	if err := unix.Uname(&system); err != nil {
		return nil, err
	}
	path := "/boot/config-" + unix.ByteSliceToString(system.Release[:])
	text, err := os.ReadFile(path)
	if err != nil {
		text, err = readCompressed("/proc/config.gz")
	}
	if err != nil {
		// Not wrapped, or a closed file would pass for a lack of BPF privileges.
		return nil, errors.New("the kernel's options cannot be read from " + path + " or /proc/config.gz")
	}
	return kconfig.Parse(string(text)), nil
})

func readCompressed(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	plain, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(plain)
}
