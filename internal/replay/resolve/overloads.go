package resolve

import (
	"slices"

	"hotbee/internal/format/elffile"
	"hotbee/internal/profile"
)

// demangled is a function whose name leaves out its parameters, and the symbol that has them.
type demangled struct {
	function *profile.Function
	symbol   string
}

// tellOverloadsApart gives a Signature to the functions of a binary that have one name and different parameters.
func tellOverloadsApart(functions []demangled) {
	type nameInBinary struct{ name, path string }
	namesakes := map[nameInBinary][]demangled{}
	for _, each := range functions {
		key := nameInBinary{each.function.Name, each.function.Object.Path}
		namesakes[key] = append(namesakes[key], each)
	}
	for _, group := range namesakes {
		if len(group) == 1 {
			continue
		}
		signatures := make([]string, len(group))
		for i, each := range group {
			signatures[i] = elffile.Signature(each.symbol)
		}
		if !slices.ContainsFunc(signatures, func(signature string) bool { return signature != signatures[0] }) {
			continue
		}
		for i, each := range group {
			each.function.Signature = signatures[i]
		}
	}
}
