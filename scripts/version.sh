#!/bin/sh
# Prints VERSION,COMMIT[,modified] for this checkout, or nothing outside one.
# A commit without a tag such as v1.2.0 has the last tag's version, with its date and ID added.
set -eu
cd "$(dirname "$0")/.."
[ -e .git ] && commit=$(git rev-parse HEAD 2>/dev/null) || exit 0

version=$(git describe --tags --abbrev=0 --match 'v[0-9]*' 2>/dev/null || echo v0.0.0)
if ! git describe --tags --exact-match --match 'v[0-9]*' >/dev/null 2>&1; then
	version=$version+git$(TZ=UTC git log -1 --abbrev=7 --date=format-local:%Y%m%d%H%M%S --format=%cd.%h)
fi
echo "${version#v},$commit$([ -z "$(git status --porcelain)" ] || echo ,modified)"
