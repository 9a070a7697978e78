// Package clang compiles C to BPF objects. It needs no kernel headers, and caches by content.
package clang

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/cilium/ebpf/btf"

	"hotbee/internal/base/regularfile"
	"hotbee/internal/compile/vmlinux"
)

const kernelBTF = "/sys/kernel/btf/vmlinux"

// Options are the choices of a compilation. The zero value compiles for the running kernel.
type Options struct {
	Clang    string   // the compiler's name or path
	Includes []string // as -I
	Defines  []string // as -D
	Flags    []string // lines of further flags, which win over hotbee's own
	Arch     string   // x86_64 or arm64
	BTF      string   // the file that vmlinux.h is made from: raw BTF, or a kernel's ELF
	// Uncached is for a source in a temporary folder, whose result would never be asked for again.
	Uncached bool
	// Verbose gets the compiler's command line. It may be nil.
	Verbose func(message string)
}

// Result is a compiled file.
type Result struct {
	Object   []byte
	Warnings string // as clang printed them, also when the result is from the cache
	Cached   bool
	// Inputs are the files whose change, or creation, would change the result.
	Inputs []string
}

// Compile builds an object with BTF and DWARF.
func Compile(source string, options Options) (*Result, error) {
	if _, err := ReadFile(source); err != nil {
		return nil, err
	}
	arch := cmp.Or(options.Arch, runtime.GOARCH)
	machine, ok := targets[arch]
	if !ok {
		return nil, fmt.Errorf("cannot compile for %q: the architectures are x86_64 and arm64", arch)
	}
	compiler, err := Find(options.Clang)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	flags, err := SplitFlags(strings.Join(options.Flags, " "))
	if err != nil {
		return nil, err
	}
	store, err := openCache()
	if err != nil {
		return nil, err
	}
	defer store.close()
	job := &job{Options: options, source: source, compiler: compiler, flags: flags, machine: machine, cache: store}
	job.headerFolder, err = store.kernelHeader(options.BTF)
	if err != nil {
		return nil, err
	}
	// The key does not cover what a file of flags holds.
	if options.Uncached || slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "@") }) {
		return job.run()
	}
	key := job.key()
	if result := store.load(key); result != nil {
		job.tell(source + " is unchanged, so its cached object is used")
		return result, nil
	}
	started := time.Now()
	result, err := job.run()
	if err == nil {
		store.save(key, result, started)
	}
	return result, err
}

// ReadFile reads a source or an object, and says in plain words why it cannot.
func ReadFile(path string) ([]byte, error) {
	file, size, err := regularfile.Open(path)
	if cause, ok := errors.AsType[*os.PathError](err); ok {
		err = cause.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	defer file.Close()
	data := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = io.Copy(data, file)
	return data.Bytes(), err
}

// kernelHeader returns a folder with the vmlinux.h of a BTF file, or "" if none was named and the kernel has none.
func (c *cache) kernelHeader(named string) (string, error) {
	path := cmp.Or(named, kernelBTF)
	data, err := ReadFile(path)
	if err != nil {
		if named == "" {
			err = nil // many programs do not include it
		}
		return "", err
	}
	folder := filepath.Join(c.folder, "vmlinux-"+digest([]byte(cacheVersion), data))
	if c.touch(filepath.Join(folder, "vmlinux.h")) && c.touch(folder) {
		return folder, nil
	}
	var header []byte
	spec, err := btf.LoadSpecFromReader(bytes.NewReader(data))
	if err == nil {
		header, err = vmlinux.Header(spec)
	}
	if err != nil {
		return "", fmt.Errorf("cannot make vmlinux.h from the BTF in %s: %w", path, err)
	}
	return folder, writeWhole(filepath.Join(folder, "vmlinux.h"), header)
}

type job struct {
	Options
	source, compiler, headerFolder string
	flags                          []string
	machine                        target
	cache                          *cache
}

func (j *job) tell(message string) {
	if j.Verbose != nil {
		j.Verbose(message)
	}
}

func (j *job) arguments() []string {
	arguments := []string{"-target", "bpfel", "-mcpu=v3", "-O2", "-g", "-fno-stack-protector"}
	arguments = append(arguments, j.machine.flags()...)
	for _, folder := range j.Includes {
		if folder != "" {
			arguments = append(arguments, "-I"+folder)
		}
	}
	for _, define := range j.Defines {
		arguments = append(arguments, "-D"+define)
	}
	arguments = append(arguments, j.flags...)
	if j.headerFolder != "" {
		arguments = append(arguments, "-I"+j.headerFolder)
	}
	source := j.source
	if strings.HasPrefix(source, "-") || strings.HasPrefix(source, "@") {
		source = "./" + source // not a flag, nor a file of flags
	}
	return append(arguments, "-x", "c", "-c", source)
}

// key covers all that decides the result, except the contents of the files that clang reads.
func (j *job) key() string {
	workingFolder, _ := os.Getwd()
	parts := append(j.arguments(), cacheVersion, workingFolder, j.compiler)
	parts = append(parts, os.Getenv("CPATH"), os.Getenv("C_INCLUDE_PATH"))
	if info, err := os.Stat(j.compiler); err == nil {
		parts = append(parts, fmt.Sprint(info.Size(), info.ModTime().UnixNano()))
	}
	return digest([]byte(strings.Join(parts, "\x00")))
}

func (j *job) run() (*Result, error) {
	scratch, err := os.MkdirTemp(j.cache.folder, "build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	object, rule := filepath.Join(scratch, "object"), filepath.Join(scratch, "rule")
	j.tell(j.compiler + " " + strings.Join(j.arguments(), " "))
	arguments := append(j.arguments(), "-o", object, "-MD", "-MT", "object", "-MF", rule)
	output, err := exec.Command(j.compiler, arguments...).CombinedOutput()
	result := &Result{Warnings: strings.TrimSpace(string(output))}
	if err != nil {
		return nil, j.explain(cmp.Or(result.Warnings, j.compiler+": "+err.Error()))
	}
	result.Object, err = os.ReadFile(object)
	if err != nil {
		return nil, fmt.Errorf("%s wrote no object; is it clang?", j.compiler)
	}
	dependencies, err := os.ReadFile(rule)
	result.Inputs = j.inputs(parseRule(string(dependencies)))
	return result, err
}

// inputs adds to the files that were read the places where a new file would hide one of them.
func (j *job) inputs(read []string) []string {
	includes := slices.Clone(j.Includes)
	MapPaths(j.flags, func(path string) string {
		includes = append(includes, path)
		return path
	})
	own := append([]string{filepath.Dir(j.source)}, includes...)
	var inputs []string
	for _, path := range read {
		if filepath.Dir(path) != j.headerFolder {
			inputs = append(inputs, path) // the generated header's path already names its contents
		}
		for _, searched := range slices.Concat(includes, []string{j.headerFolder}, systemIncludes) {
			if name, err := filepath.Rel(searched, path); err == nil && filepath.IsLocal(name) {
				for _, folder := range own {
					inputs = append(inputs, filepath.Join(folder, name))
				}
			}
		}
	}
	slices.Sort(inputs)
	return slices.Compact(inputs)
}

// parseRule returns the prerequisites of a make rule.
func parseRule(rule string) []string {
	_, list, _ := strings.Cut(rule, ":")
	list = strings.NewReplacer("\\\r\n", " ", "\\\n", " ", `\ `, "\x00", `\#`, "#", "$$", "$").Replace(list)
	paths := strings.FieldsFunc(list, func(r rune) bool { return r == ' ' || r == '\n' || r == '\r' })
	for i, path := range paths {
		paths[i] = strings.ReplaceAll(path, "\x00", " ")
	}
	return paths
}

// explain adds to clang's messages what to do about those that are not the program's fault.
func (j *job) explain(messages string) error {
	lacks := func(header string) bool {
		return strings.Contains(messages, "fatal error: '"+header) && strings.Contains(messages, "file not found")
	}
	var advice string
	switch {
	case lacks("bpf/"):
		advice = "\nlibbpf's headers are missing; install them ('sudo apt install libbpf-dev'), " + objectRoute
	case lacks("vmlinux.h"):
		advice = "\nvmlinux.h is made from " + kernelBTF + ", which this host lacks; " +
			"use 'hotbee compile --btf FILE' with a kernel's BTF"
	case lacks("linux/") || lacks("asm/"):
		advice = "\nInclude \"vmlinux.h\" for the kernel's types; its user-space headers are in the package linux-libc-dev"
	case strings.Contains(messages, "No available targets are compatible"):
		advice = "\n" + j.compiler + " was built without BPF; name another with --clang"
	case j.BTF == "" && j.machine != targets[runtime.GOARCH] && strings.Contains(messages, "pt_regs"):
		advice = "\nvmlinux.h describes this machine's registers; " +
			"for " + j.machine.unameName + ", add --btf FILE with the BTF of such a kernel"
	}
	return fmt.Errorf("%s does not compile:\n%s%s", j.source, messages, advice)
}
