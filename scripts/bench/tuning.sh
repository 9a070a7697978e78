#!/bin/bash
# Whether run and diff find changes that are known by construction, and no others; and how soon run answers.
set -euo pipefail
comparisons=${COMPARISONS:-20}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export XDG_CACHE_HOME=$work/cache

by_run() { "$HOTBEE" run "$WORKLOADS/$1.o" -o "$2" >/dev/null; }
by_record() { "$HOTBEE" record -q --bpf-stats -o "$2" -- "$WORKLOADS/run" -d 2s "$WORKLOADS/$1.o" split >/dev/null; }
verdict() { "$HOTBEE" diff "$1" "$2" --fail-above 5% >/dev/null 2>&1 && echo 0 || echo $?; }

for method in by_run by_record; do
	echo "$method:"
	for version in split split_faster split_slower; do "$method" "$version" "$version.data"; done
	"$HOTBEE" diff split.data split_faster.data split_slower.data | grep -E '_stage[a-z_]*$' | grep -v '^split'
	echo "  --fail-above 5% exits $(verdict split.data split_slower.data) for split_slower.o"
	failures=0
	for _ in $(seq "$comparisons"); do
		"$method" split split.data
		[ "$(verdict split.data.old split.data)" = 0 ] || failures=$((failures + 1))
	done
	echo "  $failures of $comparisons comparisons of split.o with itself fail"
done

ns() { "$HOTBEE" run --json "$@" | awk -F '[:,]' '/^  "ns_per_run":/ { printf "%.0f", $2 }'; }
echo "ns per run of split.o: $(ns "$WORKLOADS/split.o") by hotbee," \
	"$("$WORKLOADS/run" "$WORKLOADS/split.o" split | awk '{ print $4 }') by the kernel's repeat count"
echo "ns per run in awkward.o: $(ns "$WORKLOADS/awkward.o" --prog plain) for plain," \
	"$(ns "$WORKLOADS/awkward.o" --prog encapsulate) for encapsulate"

# 10,000 Ethernet frames of 1,024 bytes.
{
	printf '\xd4\xc3\xb2\xa1\2\0\4\0\0\0\0\0\0\0\0\0\xff\xff\0\0\1\0\0\0'
	printf '\0\0\0\0\0\0\0\0\0\4\0\0\0\4\0\0%1024s' $(seq 10000)
} >many.pcap
seconds() {
	local before=$EPOCHREALTIME
	rm -rf "$XDG_CACHE_HOME"
	"$HOTBEE" run "$WORKLOADS/c/split.bpf.c" "$@" >/dev/null
	awk "BEGIN { printf \"%.2f\", $EPOCHREALTIME - $before }"
}
echo "seconds from C to an answer: $(seconds) by default, $(seconds --pcap many.pcap) with 10,000 packets"
