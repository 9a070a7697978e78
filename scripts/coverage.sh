#!/bin/sh
# Usage: coverage.sh FOLDER
# Prints the share of the product's statements that ran, by package and in all, from the coverage data in FOLDER.
set -eu

profile=$1/profile.txt
go tool covdata textfmt -i "$1" -o "$profile"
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
}' "$profile"
