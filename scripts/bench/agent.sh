#!/bin/bash
# What the agent costs, with all three outputs, or with OUTPUTS= metrics alone. It samples a whole host, so it runs in guests.
# Nothing listens at the endpoint, so profiles also pile up in the buffer. PARTS picks among rest, churn and cpus.
set -euo pipefail
cd "$(dirname "$0")/../.."
scripts/setup.sh kernels

started='2>log & agent=$!
until grep -q sampling log; do kill -0 $agent; sleep 1; done
scrape() { wget -q -O /tmp/metrics http://127.0.0.1:9435/metrics; }
megabytes() { awk "/^${1:-VmRSS}/ { print int(\$2 * 1.024 / 1000) }" /proc/$agent/status; }
nanoseconds() { cat /proc/$agent/task/*/schedstat | awk "{ ns += \$1 } END { printf \"%.0f\", ns }"; }
'
start="hotbee agent --listen 127.0.0.1:9435 ${OUTPUTS---keep /tmp/kept --otlp http://127.0.0.1:4318} $started"

# With --pmu the clock counts instructions: this is a CPU that does one each nanosecond, whatever the host is doing.
rest() {
	go run ./scripts/guest run -k 6.12-arm64 --pmu "set -e; churn -n 20 -keep -linger 1h >/dev/null & $start"'
	sleep 30
	before=$(nanoseconds)
	for _ in $(seq 8); do scrape; sleep 15; done
	share=$(awk "BEGIN { print ($(nanoseconds) - $before) / 120e9 * 100 }")
	echo "at rest: $share% of one CPU (at most 0.2), $(megabytes) MB (under 35), $(megabytes RssAnon) MB of them not its binary"
	killall hotbee churn'
}

churn() {
	go run ./scripts/guest run --timeout 2h "set -e; tenth=$((${PROGRAMS:-100000} / 10)); $start"'
	churn -n 500 -prefix resident -keep -linger 2h >/dev/null &
	for i in $(seq 10); do
		churn -n $tenth -size 1 >/dev/null
		scrape
		echo "500 loaded, and $((i * tenth)) have come and gone: $(megabytes) MB (under 60), $(wc -l </tmp/metrics) lines of metrics"
	done
	killall hotbee churn'
}

# Emulating hundreds of CPUs is too slow, so one stands in for all. Its clock counts instructions, or it could not keep up.
cpus() {
	GOARCH=arm64 CGO_ENABLED=0 go build -o bin/manycpus ./scripts/manycpus
	go run ./scripts/guest run -k 6.12-arm64 --pmu --in bin/manycpus "set -e; /in/manycpus -cpus ${CPUS:-256} $started"'
	for _ in 1 2 3; do sleep 15; scrape; done
	grep ^hotbee_agent_lost_samples /tmp/metrics
	hotbee report -i /tmp/kept --stdio --sort cpu | grep Samples:
	echo "$(grep -c perf_event /proc/$agent/maps) rings: $(megabytes) MB, and $(megabytes VmHWM) MB at the most (under 100)"
	kill $agent'
}

for part in ${PARTS:-rest churn cpus}; do "$part"; done
