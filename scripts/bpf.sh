#!/bin/sh
# Usage: bpf.sh write|check
# Builds each embedded NAME.bpf.c into NAME.bpf.o beside it, or checks that the
# object there is what the source gives. A source that mentions __TARGET_ARCH_
# gives NAME_amd64.bpf.o and NAME_arm64.bpf.o instead.
set -eu

mode=${1:?usage: bpf.sh write|check}
cd "$(dirname "$0")/.."
fresh=$(mktemp)
trap 'rm -f "$fresh"' EXIT
status=0

# build SOURCE OBJECT [FLAG...]
build() {
	source=$1 object=$2
	shift 2
	# One compiler, no absolute path and no DWARF make the bytes the same on every machine.
	(cd "$(dirname "$source")" && clang-14 -O2 -g -Wall -Werror -target bpfel -fdebug-compilation-dir=. -fno-ident \
		-idirafter "/usr/include/$(uname -m)-linux-gnu" "$@" -c "$(basename "$source")" -o "$fresh")
	llvm-strip-14 -g "$fresh"
	if cmp -s "$fresh" "$object"; then
		echo "ok	$object"
	elif [ "$mode" = write ]; then
		cat "$fresh" >"$object"
		echo "wrote	$object"
	else
		echo "$object does not match $source: run 'make bpf'" >&2
		status=1
	fi
}

for file in $(find internal -name testdata -prune -o -name '*.bpf.c' -print | sort); do
	name=${file%.bpf.c}
	if grep -q __TARGET_ARCH_ "$file"; then
		build "$file" "${name}_amd64.bpf.o" -D__TARGET_ARCH_x86
		build "$file" "${name}_arm64.bpf.o" -D__TARGET_ARCH_arm64
	else
		build "$file" "$name.bpf.o"
	fi
done
exit $status
