#!/bin/bash
# Installs hotbee in both ways that a user would, from dist/ and with go install
# in a fresh clone, and tries each outside the checkout. The package is removed again.
set -euo pipefail
shopt -s nullglob
checkout=$(cd "$(dirname "$0")/.." && pwd)
commit=$(git -C "$checkout" rev-parse --short=12 HEAD)
sudo=sudo
[ "$(id -u)" != 0 ] || sudo=

if [ "${CI:-}" != true ] && dpkg -s hotbee >/dev/null 2>&1; then
	echo "The hotbee package is installed already, and this check would remove it." >&2
	exit 1
fi
scratch=$(mktemp -d)
trap 'cd /; rm -rf "$scratch"; $sudo dpkg --purge hotbee >/dev/null' EXIT
cd "$scratch"

# expect TEXT COMMAND...
expect() {
	local text=$1 output
	shift
	if ! output=$("$@" 2>&1) || [[ $output != *"$text"* ]]; then
		printf '%s\nFAIL\t%s: want success and "%s"\n' "$output" "$*" "$text" >&2
		exit 1
	fi
	printf 'ok\t%s\n' "$*"
}

try() {
	expect "(commit $commit" "$1" version
	expect '% BACKENDS;' $sudo env PATH= "$1" demo
}

(cd "$checkout/dist" && sha256sum --quiet --check SHA256SUMS)
# Container images tell dpkg to leave manuals out.
$sudo dpkg --path-include='/usr/share/*' \
	--install "$checkout"/dist/hotbee_*_"$(dpkg --print-architecture)".deb >/dev/null
try /usr/bin/hotbee
expect 'not a dynamic executable' sh -c '! ldd /usr/bin/hotbee'
expect 'sudo hotbee record' man hotbee-record
expect 'complete' bash -c '. /usr/share/bash-completion/completions/hotbee && complete -p hotbee'
for unit in "$checkout"/packaging/*.service; do
	expect '/usr/bin/hotbee' cat "/usr/lib/systemd/system/${unit##*/}"
done

git -c advice.detachedHead=false clone --quiet "$checkout" clone
# By default the go command records the commit, but a machine's GOFLAGS may say otherwise.
(cd clone && GOFLAGS=-buildvcs=auto GOBIN="$scratch/bin" go install ./cmd/hotbee)
rm -rf clone
try "$scratch/bin/hotbee"
