#!/bin/bash
# What the agent costs at its default rate. It samples a whole host, so it runs in guests.
# Nothing listens at the endpoint, so profiles also pile up in the buffer.
set -euo pipefail
cd "$(dirname "$0")/../.."
scripts/setup.sh kernels

start='
hotbee agent --otlp http://127.0.0.1:4318 2>log & agent=$!
until grep -q sampling log; do kill -0 $agent; sleep 1; done
ours="$agent $(pidof hotbee-watcher)"
# The two processes share their code, so it counts once.
megabytes() {
	for pid in $ours; do cat /proc/$pid/status; done |
		awk "/^RssAnon/ { kb += \$2 } /^Rss(File|Shmem)/ && seen++ < 2 { kb += \$2 } END { print int(kb / 1000) }"
}
nanoseconds() {
	for pid in $ours; do cat /proc/$pid/task/*/schedstat; done |
		awk "{ ns += \$1 } END { printf \"%.0f\", ns }"
}
'

# With --pmu the clock counts instructions: this is a CPU that does one each nanosecond, whatever the host is doing.
go run ./scripts/guest run -k 6.12-arm64 --pmu "set -e; $start"'
before=$(nanoseconds)
for _ in $(seq 12); do run -runs 10000 /workloads/split.o split >/dev/null; sleep 10; done
share=$(awk "BEGIN { print ($(nanoseconds) - $before) / 120e9 * 100 }")
echo "steady: $share% of one CPU (at most 1), $(megabytes) MB (at most 60)"
awk "BEGIN { exit !($share <= 1 && $(megabytes) <= 60) }"'

go run ./scripts/guest run --timeout 2h "set -e; tenth=$((${PROGRAMS:-100000} / 10)); $start"'
for i in $(seq 10); do
	churn -n $tenth -size 1 >/dev/null
	echo "after $((i * tenth)) programs: $(megabytes) MB (at most 60)"
	[ $(megabytes) -le 60 ]
done
grep VmHWM /proc/$agent/status'
