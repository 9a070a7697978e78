// Package guest boots Debian's kernels under QEMU's software emulation, with a
// busybox root file system and no network device.
package guest

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/testkit/artifact"
)

// Kernel is a choice among Debian's cloud kernels. Exact versions come and go
// from the archive, so it names a series and one end of it.
type Kernel struct {
	Name   string
	Arch   string
	series string
	oldest bool
}

// Kernels are all the guests. Both ends of 6.12 are there since they differ:
// 6.12.122 rejects bpf_perf_event_read_value, and 6.12.100 does not.
var Kernels = []Kernel{
	{"6.1-arm64", "arm64", "6.1", false},
	{"6.12-arm64", "arm64", "6.12", true},
	{"6.12-newest-arm64", "arm64", "6.12", false},
	{"6.1-amd64", "amd64", "6.1", false},
	{"6.12-amd64", "amd64", "6.12", true},
	{"6.12-newest-amd64", "amd64", "6.12", false},
}

// Find returns the kernel of that name.
func Find(name string) (Kernel, error) {
	var names []string
	for _, k := range Kernels {
		if k.Name == name {
			return k, nil
		}
		names = append(names, k.Name)
	}
	return Kernel{}, fmt.Errorf("no kernel %q; there are %s", name, strings.Join(names, ", "))
}

// Target is what artifacts for this kernel are built for.
func (k Kernel) Target() artifact.Target { return artifact.Target{Arch: k.Arch, Guest: true} }

// Release returns the kernel's version as uname prints it, fetching the kernel if need be.
func (k Kernel) Release() (string, error) {
	dir, err := k.fetch()
	if err != nil {
		return "", err
	}
	release, err := os.ReadFile(filepath.Join(dir, "release"))
	return string(release), err
}

// fetch returns a folder with the kernel's image, vmlinuz, and the start of
// its root file system, root: busybox and a few modules.
func (k Kernel) fetch() (string, error) {
	return artifact.Cached("kernel-"+k.Name+"-"+artifact.Digest(modules...), func(dir string) error {
		archive, err := openArchive(k.Arch)
		if err != nil {
			return err
		}
		release, err := k.choose(archive)
		if err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "fetching Linux %s\n", release)
		unpacked := filepath.Join(dir, "unpacked")
		if err := archive.unpack(unpacked, "linux-image-"+release, "busybox-static"); err != nil {
			return err
		}
		files, err := indexFiles(unpacked)
		if err != nil {
			return err
		}
		for name, to := range map[string]string{
			"vmlinuz-" + release: "vmlinuz",
			"config-" + release:  "root/boot/config-" + release,
			"busybox":            "root/bin/busybox",
		} {
			if err := move(files[name], filepath.Join(dir, to)); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		if err := copyModules(files, filepath.Join(dir, "root", "lib", "modules", release), modules); err != nil {
			return err
		}
		if err := os.RemoveAll(unpacked); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, "release"), []byte(release), 0o644)
	})
}

func (k Kernel) choose(a archive) (release string, err error) {
	names, err := a.run("", "apt-cache", "pkgnames", "linux-image-"+k.series+".")
	if err != nil {
		return "", err
	}
	// 6.1.0-59-cloud-amd64 and 6.12.100+deb12-cloud-amd64 each have one number that rises.
	version := regexp.QuoteMeta(k.series) + `\.(?:0-)?(\d+)(?:\+deb\d+)?-cloud-` + k.Arch
	pattern := regexp.MustCompile(`(?m)^linux-image-(` + version + `)$`)
	matches := pattern.FindAllStringSubmatch(names, -1)
	if len(matches) == 0 {
		return "", fmt.Errorf("apt's sources have no %s cloud kernel for %s: "+
			"Debian 12 (bookworm) has it, with its security updates", k.series, k.Arch)
	}
	slices.SortFunc(matches, func(a, b []string) int {
		x, _ := strconv.Atoi(a[2])
		y, _ := strconv.Atoi(b[2])
		return cmp.Compare(x, y)
	})
	if k.oldest {
		return matches[0][1], nil
	}
	return matches[len(matches)-1][1], nil
}

// indexFiles finds regular files by name, since their folders vary between releases.
func indexFiles(dir string) (map[string]string, error) {
	files := map[string]string{}
	return files, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !strings.Contains(path, "/usr/share/") {
			files[entry.Name()] = path
		}
		return err
	})
}

func move(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return os.Rename(from, to)
}
