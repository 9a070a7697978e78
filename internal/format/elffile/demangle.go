package elffile

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// A few hundred mangled bytes can stand for gigabytes, so the result is cut at 2^maxDemangledBits.
const maxDemangledBits = 14

// Demangle spells a C++ or Rust symbol as perf does: without parameters, return type or Rust's hash.
// It returns any other name as it is.
func Demangle(name string) string {
	return demangleWith(name, demangle.NoParams, demangle.MaxLength(maxDemangledBits))
}

// Signature is Demangle with the parameters, which tell overloads apart.
func Signature(name string) string {
	return demangleWith(name, demangle.MaxLength(maxDemangledBits))
}

func demangleWith(name string, options ...demangle.Option) string {
	if !strings.HasPrefix(name, "_Z") && !strings.HasPrefix(name, "_R") {
		return name
	}
	mangled, _, _ := strings.Cut(name, "@")
	plain, isRust := demangleLegacyRust(mangled)
	if !isRust {
		var err error
		plain, err = demangle.ToString(mangled, options...)
		if err != nil {
			return name
		}
	}
	if strings.HasSuffix(name, "@plt") {
		return plain + "@plt"
	}
	return plain
}
