#!/bin/sh
# Usage: coverage.sh go test [FLAG...]
# Runs the main module's tests with that command, and prints the share of the product's statements that ran,
# by package and in all.
set -eu

data=$(mktemp -d)
trap 'rm -rf "$data"' EXIT
chmod 777 "$data" # some tests drop root, and each run of the binary replaces a file there
# go test would give 0% for a package without tests of its own, whatever others run of it.
packages=$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./... | grep -v '^hotbee/cmd/')

status=0
"$@" -coverpkg=./... $packages -args -test.gocoverdir="$data" || status=$?
# Only these tests pass testkit.HotbeeEnv to every run of the binary, which without it would complain.
"$@" -coverpkg=./... ./cmd/... -args -test.gocoverdir="$data" -hotbee.coverdir="$data" || status=$?

go tool covdata textfmt -i "$data" -o "$data/profile"
# A line is FILE:RANGE STATEMENTS COUNT.
awk 'NR > 1 && $1 ~ /^hotbee\/(cmd|internal)\// && $1 !~ /^hotbee\/internal\/testkit\// {
	package = $1
	sub(/\/[^\/]*$/, "", package)
	statements[package] += $2
	all += $2
	if ($3 > 0) {
		covered[package] += $2
		all_covered += $2
	}
}
END {
	sorted = "sort -k 5"
	row = "%5.1f%% of %5d statements  %s\n"
	for (package in statements)
		printf row, 100 * covered[package] / statements[package], statements[package], package | sorted
	close(sorted)
	printf row, 100 * all_covered / all, all, "in all"
}' "$data/profile"
exit $status
