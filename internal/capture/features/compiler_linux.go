package features

import "hotbee/internal/compile/clang"

// Compiler is finding clang.
func Compiler() Result {
	path, err := clang.Find("")
	if err != nil {
		return absent("neither clang nor clang-N is on the PATH", "run 'sudo apt install clang'")
	}
	return present(path)
}

// LibbpfHeaders is finding the headers that nearly all BPF C includes.
func LibbpfHeaders() Result {
	if !clang.HasLibbpfHeaders() {
		return absent("there is no /usr/include/bpf", "run 'sudo apt install libbpf-dev'")
	}
	return present("")
}
