#!/bin/bash
# What --off-cpu adds to a pipe ping-pong, beside libbpf-tools' offcputime. That hooks the whole host, so this runs
# in a guest. Its clock counts instructions, so the load of this machine does not matter.
set -euo pipefail
cd "$(dirname "$0")/../.."
scripts/setup.sh test kernels
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
kernel=${KERNEL:-6.12-arm64}
machine=aarch64
[[ $kernel = *arm64 ]] || machine=x86_64
$machine-linux-gnu-gcc -O2 -static cmd/hotbee/waits/testdata/waits.c -o "$work/waits"
peer=$(go run ./scripts/bench/unpack libbpf-tools "${kernel##*-}")
cp "$peer/usr/sbin/offcputime" "$work"
find "$peer" -path "*/$machine-linux-gnu/*" \( -name 'ld-linux-*' -o -name libc.so.6 -o -name libelf.so.1 \
	-o -name libz.so.1 -o -name libzstd.so.1 \) -exec cp -L {} "$work" \;

cat >"$work/guest.sh" <<'END'
game="/in/waits pipe 50000"
echo "alone $($game)"
echo "record $(hotbee record -q -- $game)"
echo "both $(hotbee record -q --off-cpu --fail-on-loss -- $game)"
echo "waits $(hotbee record -q -e offcpu-time --fail-on-loss -- $game)"
/in/ld-linux-* --library-path /in /in/offcputime >/tmp/stacks 2>&1 &
sleep 3
echo "offcputime $($game)"
kill -INT $!
wait
grep -q pipe_read /tmp/stacks && echo "traced 1" || head /tmp/stacks
END
files=$(printf '%s,' "$work"/*)
go run ./scripts/guest run -k "$kernel" --pmu --in "${files%,}" 'sh /in/guest.sh' | tr -d '\r' >"$work/results"

awk '
	function over_peer(added) { return added / (round["offcputime"] - round["alone"]) }
	NF == 2 { round[$1] = $2 }
	NF != 2 && !/reboot/ { print }
	END {
		if (!round["alone"] || !round["record"] || !round["both"] || !round["waits"] || !round["traced"]) {
			print "the guest did not measure everything"
			exit 1
		}
		printf "instructions of a round: %d alone, %d under offcputime, %d under record -e offcpu-time,\n",
			round["alone"], round["offcputime"], round["waits"]
		printf "  %d under record, %d under record --off-cpu\n", round["record"], round["both"]
		printf "over what offcputime adds: %.3f for record -e offcpu-time, %.3f for record --off-cpu with its sampling\n",
			over_peer(round["waits"] - round["alone"]), over_peer(round["both"] - round["alone"])
		ratio = over_peer(round["both"] - round["record"])
		printf "%-58s %8.2f  (at most 1) %s\n", "what --off-cpu adds to record, over what offcputime adds", ratio,
			(ratio <= 1 ? "ok" : "MISSED")
		exit (ratio > 1)
	}
' "$work/results"
