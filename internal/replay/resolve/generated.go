package resolve

import (
	"hotbee/internal/profile"
	"hotbee/internal/symbols/timeline"
)

type generatedKey struct {
	space  *timeline.Space
	addr   uint64
	caller bool
}

// generatedCode is what a runtime address meant for a while.
type generatedCode struct {
	same  timeline.Window
	place place
	id    profile.LocationID
}

// maxGenerated keeps a resolver's memory flat while code appears at ever new addresses.
const maxGenerated = 1 << 17

// locateGenerated resolves a runtime address in memory that a JIT compiler may have written.
func (v *Resolver) locateGenerated(w *window, runtime place) profile.LocationID {
	key := generatedKey{v.task.Space, runtime.addr, runtime.caller}
	code := v.generated[key]
	if !code.same.Holds(runtime.addr, v.at) {
		code = v.findGenerated(w, runtime)
		if v.generated == nil || len(v.generated) == maxGenerated {
			v.generated = map[generatedKey]generatedCode{}
		}
		v.generated[key] = code
	}
	v.place = code.place
	return code.id
}

// findGenerated falls back on what is mapped there, which may be a binary after all.
func (v *Resolver) findGenerated(w *window, runtime place) generatedCode {
	code := generatedCode{same: w.Window, place: place{addr: runtime.addr + w.bias, caller: runtime.caller}}
	source := w.source
	for generator := range v.task.Space.Generators(runtime.addr, v.at) {
		candidate := v.table.firstFile + sourceID(generator.Index)
		runtime.generated = v.table.fileOf(candidate).GeneratedAt(runtime.addr, v.at, &code.same)
		if runtime.generated != 0 {
			source, code.place = candidate, runtime
			break
		}
	}
	code.id = v.meet(source, code.place).id
	return code
}
