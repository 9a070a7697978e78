package stat

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"hotbee/internal/analysis/counts"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/percall"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/elffile"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/workflow/stat/probeplan"
)

// functions counts per call of functions in user space.
type functions struct {
	calls
	files    fileSet
	measured []*function // by number
	hasGo    bool
	family   family
}

type function struct {
	binaries.Function
	file  *probedFile
	entry percall.Site
	// isInlinedToo is nil for the matches of a glob, since it reads all the debug information.
	isInlinedToo func() bool
}

// limits keep the removal of probes short where each takes a fifth of a second.
type limits struct{ functions, landings, children int }

var slowLimits = limits{functions: 100, landings: 32, children: 8}

func currentLimits() limits {
	if percall.ProbesAreCheap() {
		return limits{functions: 2000, landings: 2000, children: 256}
	}
	return slowLimits
}

func checkFunctions() error {
	if state := host.Current(); !state.Has(host.CapBPF) || !state.Has(host.CapPerfmon) {
		return state.Denial(host.LoadTracingBPF) // opening the counters would fail first, and ask for too little
	}
	if err := percall.CheckKernel(false); err != nil {
		return fmt.Errorf("--func cannot work on this kernel: %w; 'hotbee record' shows what functions cost", err)
	}
	return nil
}

// open returns errInKernel before it has opened any counter.
func (f *functions) open() error {
	if err := checkFunctions(); err != nil {
		return err
	}
	pids, scopes, err := f.processes()
	if err != nil {
		return err
	}
	for _, scope := range scopes {
		for _, spec := range f.session.options.Funcs {
			err := f.resolve(spec, scope)
			if errors.Is(err, errInKernel) && len(f.measured) > 0 {
				return errMixed
			} else if err != nil {
				return err
			}
		}
	}
	for _, file := range f.files {
		mayHaveIt := func(scope binaries.Scope) bool { return scope.Pid == 0 || file.isMappedBy(scope.Pid) }
		file.isForeign = !slices.ContainsFunc(scopes, mayHaveIt)
	}
	if err := f.openCounters(); err != nil {
		return err
	}
	sites := f.completePlans(scopes)
	if err := f.openMeter(percall.Config{Funcs: len(f.measured)}); err != nil {
		return err
	}
	if err := f.noteCalibration(f.meter.Calibrate(sites)); err != nil {
		return err
	}
	return f.probeFamily(pids)
}

// processes lists what is to be probed, and where names are looked up.
func (f *functions) processes() (pids []int, scopes []binaries.Scope, err error) {
	options, workload := &f.session.options, f.session.workload
	switch {
	case options.AllCPUs && workload == nil:
		return []int{percall.EveryProcess}, []binaries.Scope{{}}, nil
	case options.AllCPUs:
		return []int{percall.EveryProcess}, []binaries.Scope{{Executable: workload.Path}}, nil
	case options.targetsCommand():
		return []int{workload.Pid}, []binaries.Scope{{Executable: workload.Path}}, nil
	}
	for _, id := range options.Pids {
		pid, err := procfs.ProcessOf(id)
		if err != nil {
			return nil, nil, err
		}
		if slices.Contains(pids, pid) {
			continue
		}
		pids = append(pids, pid)
		scopes = append(scopes, binaries.Scope{Pid: procfs.RunningThread(pid)})
	}
	return pids, scopes, nil
}

func executableOf(scope binaries.Scope) string {
	if scope.Pid != 0 {
		return fmt.Sprintf("/proc/%d/exe", scope.Pid)
	}
	return scope.Executable
}

// FilesOf returns the file that one of Options.Funcs names, if it names any.
func FilesOf(spec string) []string {
	if file, _ := probeplan.Split(spec); file != "" && !isKernel(file) {
		return []string{file}
	}
	return nil
}

func (f *functions) resolve(spec string, scope binaries.Scope) (err error) {
	fileName, name := probeplan.Split(spec)
	path := executableOf(scope)
	switch {
	case name == "":
		return fmt.Errorf("--func %s names no function", spec)
	case isKernel(fileName), fileName == "" && path == "" && isKernelFunction(name):
		return errInKernel
	case fileName != "":
		path, err = locate(fileName, scope)
		if err != nil {
			return err
		}
	case path == "":
		return fmt.Errorf("say which file has %s, as in ./app:%s", name, name)
	}
	file, err := f.files.open(path)
	if errors.Is(err, elffile.ErrNotELF) && fileName == "" {
		if isKernelFunction(name) {
			return errInKernel
		}
		return fmt.Errorf("%s is not a compiled program; say which file has %s, as in ./app:%s", path, name, name)
	} else if err != nil {
		return err
	}
	if !file.judged {
		file.judged = true
		file.plan.MaySeal = percall.ReturnProbesPay() && f.isTame(file, scope)
		file.plan.Vouched = f.session.options.ReturnProbes
	}
	if goFile := f.findGo(file, scope); goFile != nil {
		f.hasGo = true
		if f.session.options.ReturnProbes {
			return fmt.Errorf("%s is a Go program, which a return probe would crash when a stack grows; "+
				"leave out --return-probes", goFile.name)
		}
	}
	found, err := probeplan.Find(file.Binary, name)
	if missing, ok := errors.AsType[*probeplan.MissingError](err); ok && fileName == "" {
		if f.isInLibc(name, scope) {
			missing.Hint = "; did you mean libc:" + name + "?"
		} else if !missing.HasNearName && isKernelFunction(name) {
			return errInKernel
		} else if !missing.HasNearName {
			missing.Hint += "; if it is in another file, say which, as in ./app:" + name
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file.name, err)
	}
	total := len(f.measured) + len(found)
	if most := currentLimits().functions; total > most {
		return fmt.Errorf("%s makes %d functions, and at most %d can be measured at once on this kernel; narrow it",
			spec, total, most)
	}
	for _, one := range found {
		if err := f.add(file, one, name); err != nil && len(found) == 1 {
			return err
		} else if err != nil {
			f.session.warn(profile.Notice{Kind: profile.FunctionLeftOut, Cause: err.Error()})
		}
	}
	return nil
}

// findGo returns a file, or else the target's program, if it is written in Go.
func (f *functions) findGo(file *probedFile, scope binaries.Scope) *probedFile {
	if file.IsGo() {
		return file
	}
	if program, err := f.files.open(executableOf(scope)); err == nil && program.IsGo() {
		return program
	}
	return nil
}

// isTame says whether a file is the target's own program, with nothing beside it that TameProgram does not see.
func (f *functions) isTame(file *probedFile, scope binaries.Scope) bool {
	options := &f.session.options
	program, err := f.files.open(executableOf(scope))
	if err != nil || program != file || options.AllCPUs || len(options.Pids) > 1 {
		return false
	}
	return !procfs.MayPreload(scope.Pid) && probeplan.TameProgram(file.Binary, scope)
}

func (f *functions) isInLibc(name string, scope binaries.Scope) bool {
	path, err := binaries.Locate("libc", scope)
	if err != nil {
		return false
	}
	libc, err := f.files.open(path)
	return err == nil && !probeplan.IsGlob(name) && len(libc.Functions(name)) > 0
}

func (f *functions) add(file *probedFile, found binaries.Function, typed string) error {
	isSame := func(known *function) bool { return known.file == file && known.Addr == found.Addr }
	if slices.ContainsFunc(f.measured, isSame) {
		return nil
	}
	entry, err := file.plan.Add(found, len(f.measured))
	if err != nil {
		return err
	}
	added := &function{Function: found, file: file, entry: entry}
	if !probeplan.IsGlob(typed) {
		added.isInlinedToo = sync.OnceValue(func() bool { return file.IsInlined(found.Name) })
	}
	f.measured = append(f.measured, added)
	if entry.Roles&percall.Escapes != 0 {
		symbol, _, _ := strings.Cut(found.Symbol, "@")
		file.escaping.Addrs = append(file.escaping.Addrs, found.Addr)
		file.escaping.Symbols = append(file.escaping.Symbols, symbol, typed)
	}
	return nil
}

// completePlans adds what the functions need outside themselves, and returns all sites.
func (f *functions) completePlans(scopes []binaries.Scope) (sites []percall.Site) {
	var escaping []string
	for _, file := range f.files {
		escaping = append(escaping, file.escaping.Symbols...)
	}
	if len(escaping) > 0 {
		for _, scope := range scopes {
			_, _ = f.files.open(executableOf(scope)) // a script has no calls to find
		}
	}
	for _, file := range f.files {
		if len(escaping) > 0 {
			callees := probeplan.Callees{Addrs: file.escaping.Addrs, Symbols: escaping}
			file.plan.AddCallers(callees, currentLimits().landings)
		}
		file.plan.WatchScheduler()
		sites = append(sites, file.plan.Sites()...)
	}
	return sites
}

func (f *functions) start() error { return f.enable(true) }

func (f *functions) stop() error { return f.enable(false) }

func (f *functions) interval() (*counts.Result, error) { return f.sinceReported(f.read()) }

func (f *functions) read() (*counts.Result, error) {
	result := &counts.Result{Mode: counts.Functions, Events: f.events()}
	namesakes := map[string]int{}
	for _, measured := range f.measured {
		namesakes[measured.Name]++
	}
	for _, measured := range f.measured {
		var bias *percall.Counts
		if f.calibrated {
			bias = new(f.meter.Bias(measured.entry))
		}
		target := counts.Target{
			Name:       measured.Name,
			Binary:     measured.file.name,
			Address:    measured.Addr,
			HasCalls:   true,
			HasReturns: true,
		}
		if f.calibrated {
			target.Slowdown = new(f.meter.Slowdown(measured.entry))
		}
		if namesakes[measured.Name] > 1 {
			target.Name = cmp.Or(elffile.Signature(measured.Symbol), measured.Name)
		}
		result.Targets = append(result.Targets, f.newTarget(target, bias))
	}
	return result, f.fill(result)
}

func (f *functions) total() (*counts.Result, error) {
	result, err := f.read()
	if err != nil {
		return nil, err
	}
	changes, err := f.meter.Changes()
	if err != nil {
		return nil, err
	}
	for _, file := range f.files {
		file.isOverwritten = file.isOverwritten || file.hasNewContents()
	}
	for i, measured := range f.measured {
		target := &result.Targets[i]
		if !measured.file.isOverwritten && measured.isInlinedToo != nil && measured.isInlinedToo() {
			target.Notes = append(target.Notes, profile.Notice{Kind: profile.InlinedToo})
		}
	}
	result.Warnings = slices.Concat(result.Warnings, f.family.warnings(changes), f.fileWarnings(result, changes))
	if notice, ok := result.SlowdownNotice(f.session.elapsed(), f.couldBeCheaper); ok {
		result.Warnings = append(result.Warnings, notice)
	}
	return result, nil
}

// couldBeCheaper says whether the function of this number would get a return probe if the user asked for those.
func (f *functions) couldBeCheaper(number int) bool {
	measured := f.measured[number]
	if f.hasGo || f.session.options.AllCPUs || measured.file.isOverwritten || measured.entry.Roles&percall.Sealed != 0 {
		return false
	}
	return measured.file.plan.TakesReturnProbe(measured.Function)
}

func (f *functions) close() {
	f.calls.close()
	f.files.close()
}
