package object

import "github.com/cilium/ebpf"

// IsBuiltIn reports whether a global is part of the code, such as a table or a format string, and no setting.
func IsBuiltIn(variable *ebpf.VariableSpec) bool {
	return variable.Constant() && !isVolatile(variable.Type.Type)
}
