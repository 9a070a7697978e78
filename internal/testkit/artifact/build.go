package artifact

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Target is the machine that will run an artifact.
type Target struct {
	Arch string // as GOARCH spells it
	// Guest means a root file system without shared libraries.
	Guest bool
}

// Host is this machine.
var Host = Target{Arch: runtime.GOARCH}

func (t Target) String() string {
	if t.Guest {
		return t.Arch + "-guest"
	}
	return t.Arch
}

// Machine returns the architecture as uname, GCC and QEMU spell it.
func (t Target) Machine() string {
	switch t.Arch {
	case "amd64":
		return "x86_64"
	case "arm64":
		return "aarch64"
	}
	return t.Arch
}

// GoEnv returns the variables that make the go command build for the target.
func (t Target) GoEnv() []string {
	env := []string{"CGO_ENABLED=0", "GOARCH=" + t.Arch}
	if t.Guest {
		env = append(env, "GOOS=linux")
	}
	return env
}

// Hotbee builds the hotbee binary from the source tree, with any flags of 'go build', and returns its path.
func Hotbee(target Target, flags ...string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	dir, unlock, err := lockEntry("hotbee-" + target.String() + "-" + Digest(root) + strings.Join(flags, ""))
	if err != nil {
		return "", err
	}
	defer unlock()
	binary := filepath.Join(dir, "hotbee")
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	env := target.GoEnv()
	if slices.Contains(flags, "-race") {
		env = append(env, "CGO_ENABLED=1")
	}
	// The go command leaves a binary that is up to date alone.
	args := slices.Concat([]string{"build", "-buildvcs=false"}, flags, []string{"-o", binary, "./cmd/hotbee"})
	_, err = Run(root, env, "go", args...)
	return binary, err
}

// Workloads builds testkit/testdata/workloads and returns the folder that has
// the results, with their C sources in its subfolder c.
func Workloads(target Target) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	source := filepath.Join(root, "internal", "testkit", "testdata", "workloads")
	digest, err := digestTree(os.DirFS(source))
	if err != nil {
		return "", err
	}
	return Cached("workloads-"+target.String()+"-"+Digest(digest, runtime.Version()), func(dir string) error {
		return buildWorkloads(target, source, dir)
	})
}

func buildWorkloads(target Target, source, dir string) error {
	_, err := Run(source, target.GoEnv(), "go", "build", "-buildvcs=false", "-o", dir+"/", "./churn", "./gocalls", "./run")
	if err != nil {
		return err
	}
	c := filepath.Join(dir, "c")
	if err := os.CopyFS(c, os.DirFS(filepath.Join(source, "c"))); err != nil {
		return err
	}
	for _, build := range []struct {
		compile               func(Target, string, string, ...string) error
		source, output, flags string
	}{
		{CompileC, "calls.c", "calls", "-pthread -Wl,-z,now"},
		{CompileC, "writes.c", "writes", ""},
		{CompileBPF, "awkward.bpf.c", "awkward.o", ""},
		{CompileBPF, "split.bpf.c", "split.o", ""},
		{CompileBPF, "split.bpf.c", "split_faster.o", "-DHEAVY=300"},
		{CompileBPF, "split.bpf.c", "split_slower.o", "-DLIGHT=200"},
		{CompileBPF, "big_writes.bpf.c", "big_writes.o", ""},
	} {
		input, output := filepath.Join(c, build.source), filepath.Join(dir, build.output)
		if err := build.compile(target, input, output, strings.Fields(build.flags)...); err != nil {
			return err
		}
	}
	return nil
}
