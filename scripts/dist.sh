#!/usr/bin/env bash
# Builds a tarball, a .deb and an .rpm for each architecture, into dist/.
# Usage: [VERSION=1.2.3] scripts/dist.sh [amd64|arm64]...
set -euo pipefail
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- amd64 arm64

# Without a tag, the number of commits keeps later builds newer for apt and dnf.
VERSION=${VERSION:-$(git describe --tags --exact-match --match 'v[0-9]*' 2>/dev/null ||
	echo "0.1.$(git rev-list --count HEAD)+g$(git rev-parse --short HEAD)")}
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
export VERSION=${VERSION#v} SOURCE_DATE_EPOCH CGO_ENABLED=0

nfpm=$PWD/.tools/bin/nfpm
[ -x "$nfpm" ] || GOBIN=$PWD/.tools/bin go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.45.2

rm -rf dist
umask 022
files=dist/files
mkdir -p $files/systemd
go run ./internal/tools/manual $files "$VERSION"
gzip -9n $files/man/*
cp -r README.md docs $files
cp packaging/*.service $files/systemd
mkdir dist/units
for unit in packaging/*.service; do
	sed 's,/usr/local/bin/,/usr/bin/,' "$unit" >"dist/units/${unit##*/}"
done

for ARCH; do
	export ARCH
	GOOS=linux GOARCH=$ARCH go build -trimpath -o $files/frisk \
		-ldflags "-s -w -X $(go list -m)/internal/core/catalog.release=$VERSION" ./cmd/frisk
	name=frisk_${VERSION}_linux_$ARCH
	tar -C dist -czf "dist/$name.tar.gz" --sort=name --owner=0 --group=0 --numeric-owner \
		--mtime="@$SOURCE_DATE_EPOCH" --transform "s,^files,$name," files
	for format in deb rpm; do
		"$nfpm" package --config packaging/nfpm.yaml --packager $format --target dist
	done
done
rm -r $files dist/units
(cd dist && sha256sum frisk* >SHA256SUMS)
