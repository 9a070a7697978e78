package stat

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"hotbee/internal/analysis/counts"
	"hotbee/internal/base/spelling"
	"hotbee/internal/capture/percall"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/kallsyms"
	"hotbee/internal/profile"
	"hotbee/internal/workflow/stat/probeplan"
)

// kernelFile stands in the place of a file for the kernel and its modules, as in kernel:vfs_read.
const kernelFile = "kernel"

// maxKernelFunctions keeps the start short: each has its own programs to verify.
const maxKernelFunctions = 100

var (
	// errInKernel says that --func names a function of the kernel, and so needs kernelFunctions.
	errInKernel = errors.New("the function is the kernel's")
	errMixed    = errors.New("--func measures either the kernel's functions or a program's; run stat once for each")
)

// kernelFunctions counts per call of functions in the kernel and its modules.
type kernelFunctions struct {
	calls
	measured []annex.Symbol // by number
	probes   []percall.KernelProbe
}

var kernelSymbols = sync.OnceValues(procfs.KernelSymbols)

// isKernel yields to a program of that name in the current folder.
func isKernel(file string) bool {
	if file != kernelFile {
		return false
	}
	info, err := os.Stat(file)
	return err != nil || info.IsDir()
}

// isKernelFunction says whether the running kernel has a function of exactly that name.
func isKernelFunction(name string) bool {
	table, err := kernelSymbols()
	return err == nil && !probeplan.IsGlob(name) && len(matchKernel(table, name)) > 0
}

// matchKernel also takes the copies that the compiler made of a function in its place, such as NAME.isra.0.
func matchKernel(table *kallsyms.Table, pattern string) (found []annex.Symbol) {
	isGlob := probeplan.IsGlob(pattern)
	matches := func(name string) bool {
		if !isGlob {
			return name == pattern
		}
		isMatch, _ := path.Match(pattern, name) // a bad pattern matches nothing
		return isMatch && !strings.HasPrefix(name, "__pfx_") && !strings.HasPrefix(name, "__cfi_")
	}
	for function := range table.Functions() {
		stem, suffix, _ := strings.Cut(function.Name, ".")
		isPiece := strings.Contains(suffix, "cold") || strings.Contains(suffix, "part")
		if function.Name == pattern || !isPiece && matches(stem) {
			found = append(found, function)
		}
	}
	return found
}

func (k *kernelFunctions) open() error {
	if err := checkFunctions(); err != nil {
		return err
	}
	wanted, err := k.resolve()
	if err != nil {
		return err
	}
	targets, err := k.targets()
	if err != nil {
		return err
	}
	if err := k.openCounters(); err != nil {
		return err
	}
	if err := k.openMeter(percall.Config{Funcs: len(wanted), Kernel: targets}); err != nil {
		return err
	}
	for _, function := range wanted {
		probe, err := k.meter.ProbeKernel(function.Name, len(k.measured))
		if err != nil && (!function.isOptional || len(wanted) == 1) {
			return fmt.Errorf("%w; 'hotbee record' shows what functions cost", err)
		} else if err != nil {
			k.session.warn(profile.Notice{Kind: profile.FunctionLeftOut, Cause: err.Error()})
			continue
		}
		k.measured = append(k.measured, function.Symbol)
		k.probes = append(k.probes, probe)
	}
	if len(k.probes) == 0 {
		return errors.New(k.session.warnings[len(k.session.warnings)-1].Cause)
	}
	if err := k.noteCalibration(k.meter.CalibrateKernel(k.probes)); err != nil {
		return err
	}
	return k.meter.StartKernel(k.probes)
}

// kernelFunction is one that was asked for. The matches of a glob are optional.
type kernelFunction struct {
	annex.Symbol
	isOptional bool
}

func (k *kernelFunctions) resolve() (wanted []kernelFunction, err error) {
	if k.session.options.ReturnProbes {
		return nil, errors.New("--return-probes is for the functions of a program, and not for the kernel's")
	}
	table, err := kernelSymbols()
	if err != nil {
		return nil, fmt.Errorf("cannot find the kernel's functions: %w", err)
	}
	for _, spec := range k.session.options.Funcs {
		file, name := probeplan.Split(spec)
		found := matchKernel(table, name)
		switch {
		case !isKernel(file) && (file != "" || len(found) == 0 || probeplan.IsGlob(name)):
			return nil, errMixed
		case len(found) == 0:
			return nil, missingFromKernel(table, name)
		case len(wanted)+len(found) > maxKernelFunctions:
			return nil, fmt.Errorf("%s makes %d functions, and at most %d of the kernel's can be measured at once; narrow it",
				spec, len(wanted)+len(found), maxKernelFunctions)
		}
		wanted, err = k.addUnambiguous(wanted, found, probeplan.IsGlob(name))
		if err != nil {
			return nil, err
		}
	}
	if len(wanted) == 0 {
		return nil, errors.New(k.session.warnings[len(k.session.warnings)-1].Cause)
	}
	return wanted, nil
}

// addUnambiguous leaves out a name that several functions have. Probes go by name, and would see only one of them.
func (k *kernelFunctions) addUnambiguous(
	wanted []kernelFunction, found []annex.Symbol, isOptional bool,
) ([]kernelFunction, error) {
	for _, function := range found {
		isNamesake := func(other annex.Symbol) bool { return other.Name == function.Name && other.Start != function.Start }
		isKnown := func(other kernelFunction) bool { return other.Start == function.Start }
		if slices.ContainsFunc(found, isNamesake) {
			err := fmt.Errorf("the kernel has several functions named %s, and a probe cannot choose among them", function.Name)
			if !isOptional {
				return nil, err
			}
			k.session.warn(profile.Notice{Kind: profile.FunctionLeftOut, Cause: err.Error()})
		} else if !slices.ContainsFunc(wanted, isKnown) {
			wanted = append(wanted, kernelFunction{function, isOptional})
		}
	}
	return wanted, nil
}

func missingFromKernel(table *kallsyms.Table, name string) error {
	var names []string
	for function := range table.Functions() {
		names = append(names, function.Name)
	}
	hint := spelling.Hint(name, names)
	if hint == "" {
		hint = "; it may have been inlined, or be in a module that is not loaded"
	}
	return fmt.Errorf("the kernel has no function %s%s", name, hint)
}

func (k *kernelFunctions) targets() (*percall.Targets, error) {
	options := &k.session.options
	targets := &percall.Targets{Children: !options.NoInherit}
	switch {
	case options.AllCPUs:
	case options.targetsCommand():
		targets.Pids = []int{k.session.workload.Pid}
		targets.AfterExec = true
	default:
		for _, id := range options.Pids {
			pid, err := procfs.ProcessOf(id)
			if err != nil {
				return nil, err
			}
			targets.Pids = append(targets.Pids, pid)
		}
	}
	return targets, nil
}

func (k *kernelFunctions) start() error { return k.enable(true) }

func (k *kernelFunctions) work(context.Context) <-chan func() { return nil }

func (k *kernelFunctions) stop() error { return k.enable(false) }

func (k *kernelFunctions) interval() (*counts.Result, error) { return k.sinceReported(k.read()) }

func (k *kernelFunctions) read() (*counts.Result, error) {
	result := &counts.Result{Mode: counts.Functions, Events: k.events()}
	for i, function := range k.measured {
		target := counts.Target{Name: function.Name, Binary: kernelFile, HasCalls: true, HasReturns: true}
		if function.Module != "" {
			target.Binary = "[" + function.Module + "]"
		}
		var bias *percall.Counts
		if k.calibrated {
			bias = new(k.meter.KernelBias(k.probes[i]))
			target.Slowdown = new(k.meter.KernelSlowdown(k.probes[i]))
		}
		result.Targets = append(result.Targets, k.newTarget(target, bias))
	}
	return result, k.fill(result)
}

func (k *kernelFunctions) total() (*counts.Result, error) {
	result, err := k.read()
	if err != nil {
		return nil, err
	}
	if notice, ok := result.SlowdownNotice(k.session.elapsed(), func(int) bool { return false }); ok {
		result.Warnings = append(result.Warnings, notice)
	}
	return result, nil
}
