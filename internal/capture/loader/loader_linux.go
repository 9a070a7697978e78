// Package loader is the one way by which hotbee puts programs and maps into the kernel.
//
// A load fails in one of three ways: with a *Rejection by the verifier, with a *host.DeniedError that names
// the missing privilege, or with an error that says what could not be loaded. cilium/ebpf's own errors
// mislead here: it blames MEMLOCK for every EPERM, and the verifier's EACCES looks like a lack of privileges.
package loader

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/rlimit"

	"hotbee/internal/capture/host"
	"hotbee/internal/format/bpfelf"
)

// License lets hotbee's own programs call the helpers that the kernel keeps for the GPL.
const License = "Dual MIT/GPL"

// Loader loads things for one purpose. It pins nothing, so all of them end with this process.
type Loader struct {
	// Subject names what is loaded, as in "cannot load prog.o".
	Subject string
	// Needs is the privilege that the whole purpose takes, so that a user is not sent back for a second one.
	Needs host.Operation
}

// liftMemlock matters before Linux 5.11, which charges programs and maps to RLIMIT_MEMLOCK.
// Its failure stops nothing, since what is loaded may fit all the same.
var liftMemlock = sync.OnceValue(rlimit.RemoveMemlock)

// Collection loads all programs and maps of a spec, and gives its externs their values.
func (l Loader) Collection(spec *ebpf.CollectionSpec) (*ebpf.Collection, error) {
	memlockErr := liftMemlock()
	collection, err := newCollection(spec)
	err = l.explain("load", err, memlockErr)
	if rejection, ok := errors.AsType[*Rejection](err); ok {
		rejection.spec = spec
	}
	return collection, err
}

// briefLog has the reason for a rejection. Left to itself, cilium/ebpf would ask for the path too, and verify again
// for each doubling of its buffer.
var briefLog = ebpf.ProgramOptions{LogLevel: ebpf.LogLevelStats}

func newCollection(spec *ebpf.CollectionSpec) (*ebpf.Collection, error) {
	kernel := btf.NewCache()
	var tables jumpTables
	defer tables.close()
	resolved, err := fitToKernel(spec, kernel, &tables)
	if err != nil {
		return nil, err
	}
	collection, err := create(resolved, kernel)
	if err != nil {
		return nil, err
	}
	// The programs hold this map, and the caller expects only those of its spec.
	if values := collection.DetachMap(settingsMap); values != nil {
		values.Close()
	}
	return collection, nil
}

// fitToKernel leaves the spec that it was given alone.
func fitToKernel(spec *ebpf.CollectionSpec, kernel *btf.Cache, tables *jumpTables) (*ebpf.CollectionSpec, error) {
	resolved, err := resolveExterns(spec, kernel)
	if err != nil {
		return nil, err
	}
	if err := relocatePrograms(resolved.Programs, kernel); err != nil {
		return nil, err
	}
	return resolved, tables.addTo(resolved.Programs)
}

func create(resolved *ebpf.CollectionSpec, kernel *btf.Cache) (*ebpf.Collection, error) {
	if arena := bpfelf.ArenaOf(resolved); arena != "" {
		return newArenaCollection(resolved, arena)
	}
	return ebpf.NewCollectionWithOptions(resolved, ebpf.CollectionOptions{Programs: briefLog, Cache: kernel})
}

// Program loads a program whose instructions already hold their maps.
func (l Loader) Program(spec *ebpf.ProgramSpec) (*ebpf.Program, error) {
	memlockErr := liftMemlock()
	program, err := ebpf.NewProgramWithOptions(spec, briefLog)
	return program, l.explain("load", err, memlockErr)
}

// ProgramWithTypes is Program for one of many that need the kernel's BTF, which takes long to read each time.
func (l Loader) ProgramWithTypes(spec *ebpf.ProgramSpec, kernel *btf.Cache) (*ebpf.Program, error) {
	memlockErr := liftMemlock()
	// The library takes a cache only with a collection.
	alone := &ebpf.CollectionSpec{Programs: map[string]*ebpf.ProgramSpec{spec.Name: spec}}
	collection, err := ebpf.NewCollectionWithOptions(alone, ebpf.CollectionOptions{Programs: briefLog, Cache: kernel})
	if err != nil {
		return nil, l.explain("load", err, memlockErr)
	}
	defer collection.Close()
	return collection.DetachProgram(spec.Name), nil
}

// Map creates a map.
func (l Loader) Map(spec *ebpf.MapSpec) (*ebpf.Map, error) {
	memlockErr := liftMemlock()
	created, err := ebpf.NewMap(spec)
	return created, l.explain("create", err, memlockErr)
}

func (l Loader) explain(verb string, err, memlockErr error) error {
	if err == nil {
		return nil
	}
	// A refusal that comes before the verifier has no log, though cilium/ebpf gives it the same type.
	if verifier, ok := errors.AsType[*ebpf.VerifierError](err); ok && len(verifier.Log) > 0 {
		return &Rejection{loader: l, cause: err, log: strings.Join(verifier.Log, "\n")}
	}
	if denied, ok := errors.AsType[*host.DeniedError](host.Explain(err, l.Needs)); ok {
		if memlockErr != nil && memlockMayBeToBlame(host.Current()) {
			denied.Reason += ", or else 'ulimit -l' is too low, which limits BPF before Linux 5.11"
		}
		return denied
	}
	return fmt.Errorf("cannot %s %s: %w", verb, l.Subject, err)
}

// memlockMayBeToBlame is false without CAP_BPF, whose lack is then the first thing to mend.
func memlockMayBeToBlame(state *host.State) bool {
	return !state.KernelAtLeast(5, 11) && state.Has(host.CapBPF)
}
