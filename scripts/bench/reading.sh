#!/usr/bin/env bash
# Reads a recording of a Go build, with a million samples or more, beside each perf in PERFS.
# RECORDING names the file, which is made only if it is missing. RECORDING.tenth has the same build at a tenth of the rate.
# RATE is the lowest rate to try. With RATE=100000 and an empty PERFS, the tenth is what has a million samples.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
recording=${RECORDING:-$scratch/build.data}
tenth=$recording.tenth

samples() { "$HOTBEE" report --stats --json -i "$1" | jq .samples; }

record() {
	local rate=${RATE:-10000}
	for _ in 1 2 3 4 5; do
		rm -rf "$scratch/cache"
		GOCACHE=$scratch/cache perf record -q -N -g -F $((rate / 10)) -m 2048 -o "$tenth" -- \
			perf record -q -N -g -F "$rate" -m 2048 -o "$recording" -- go build -o /dev/null ./cmd/hotbee
		(($(samples "$recording") < 1000000)) || break
		rate=$((rate * 3 / 2))
	done
}

# Prints the seconds and the peak megabytes of the fastest of some runs.
measure() {
	local runs=$1 start
	shift
	for _ in $(seq "$runs"); do
		start=$EPOCHREALTIME
		if command time -o "$scratch/time" -f %M "$@" >/dev/null 2>"$scratch/errors"; then
			echo "$start $EPOCHREALTIME $(<"$scratch/time")"
		else
			echo "failed: $*: $(tail -n 1 "$scratch/errors")" >&2
		fi
	done | fastest
}

fastest() { awk '{ print $2 - $1, int($3 / 1000) }' | sort -n | awk 'NR == 1 { print } END { if (!NR) print "nan 0" }'; }

# Prints the seconds until the interactive report shows its headline.
first_screen() {
	local start word
	for _ in 1 2 3; do
		start=$EPOCHREALTIME
		coproc screen {
			TERM=xterm script -qfc "stty rows 50 cols 120; exec $(printf '%q ' "$HOTBEE" report -i "$1")" /dev/null
		}
		while read -r -d ' ' -u "${screen[0]}" word; do
			[[ $word != samples ]] || {
				echo "$start $EPOCHREALTIME 0"
				printf q >&"${screen[1]}"
				break
			}
		done
		while read -r -u "${screen[0]:-0}" _; do :; done </dev/null 2>/dev/null
		wait
	done | fastest
}

# Takes a name, two measures, and what their ratio should be.
row() {
	echo "$2 $3" | awk -v name="$1" -v target="$4" '{
		printf "%-14s %6.2f s %5d MB %7.2f s %6d MB %6.1fx  %s\n", name, $1, $2, $3, $4, $3 / $1, target
	}'
}

declare -A ours
run() {
	case $1 in
	flat) measure 5 "${@:3}" report --stdio --no-children -g none --sort dso,sym -i "$2" ;;
	children) measure "$runs" "${@:3}" report --stdio --children -g none -i "$2" ;;
	graph) measure "$runs" "${@:3}" report --stdio -g -i "$2" ;;
	script) measure "$runs" "${@:3}" script -i "$2" ;;
	html) measure "$runs" "$HOTBEE" export -o "$scratch/page.html" -i "$2" ;;
	diff) measure "$runs" "$HOTBEE" diff "$2" "$2" ;;
	# The toolchain names its sources by paths within this folder.
	lines) (path=$(realpath "$2") && cd "$(go env GOROOT)/src" && measure 1 "$HOTBEE" diff "$path" "$path") ;;
	screen) first_screen "$2" ;;
	pipe) perf inject -i "$2" -o - | measure 1 "$HOTBEE" script -i - ;;
	esac
}
works=(flat children graph script html diff lines screen pipe)

[[ -e $recording ]] || record
echo "$(samples "$recording") samples in $(($(stat -c %s "$recording") / 1000000)) MB"
runs=5
for work in "${works[@]}"; do
	ours[$work]=$(run "$work" "$recording" "$HOTBEE")
done

echo "beside our own reports: the report, the work, and how many times longer that takes"
row "HTML export" "${ours[graph]}" "${ours[html]}" "the call graph (target 2x, and 400 MB)"
row "diff" "${ours[graph]}" "${ours[diff]}" "the call graph (target 2x)"
row "diff of lines" "${ours[graph]}" "${ours[lines]}" "the call graph; with the sources at hand, it compares every line"
row "first screen" "${ours[flat]}" "${ours[screen]}" "the flat report (target 2x)"
row "script -i -" "${ours[script]}" "${ours[pipe]}" "script of the file; perf inject feeds the pipe"

if [[ -e $tenth ]]; then
	echo "growth from $(samples "$tenth") samples (target: at most as the samples, in time and in memory)"
	for work in "${works[@]}"; do
		row "$work" "$(run "$work" "$tenth" "$HOTBEE")" "${ours[$work]}" ""
	done
fi

# A newer perf adds inlined frames unasked, which is work that hotbee does not do here.
printf '#!/bin/sh\nexec "$@" --no-inline\n' >"$scratch/without-inlining"
runs=1
for perf in ${PERFS-perf}; do
	echo "beside $("$perf" version): hotbee, perf, and how many times longer that takes"
	command=(sh "$scratch/without-inlining" "$perf")
	[ "$perf" != perf ] || command=(perf)
	for target in flat:6 children:30 script:12 graph:60; do
		work=${target%:*}
		# A shared machine's speed drifts within minutes, so ours is measured again beside each.
		beside=$(runs=5 run "$work" "$recording" "$HOTBEE")
		row "$work" "$beside" "$(run "$work" "$recording" "${command[@]}")" "(target ${target#*:}x)"
	done
done

[[ -z ${PERFS-perf} ]] && exit
echo "the HTML report, in Chromium (targets for a million samples: 10 MB, 2000 ms)"
RECORDING=$recording go test -C internal/view/html/browsertest -run '^$' -bench Open -benchtime 3x | grep ms/open
