#!/usr/bin/env bash
# Installs the Debian packages that a make target lacks.
# Usage: scripts/deps.sh demo|test|bench|clippy|kernels|dist-test
set -euo pipefail
cd "$(dirname "$0")/.."

# Package names carry the soname, which differs between Debian releases.
newest() { apt-cache pkgnames "$1" | grep -E "^$1[0-9]+(t64)?\$" | sort -V | tail -n 1; }
installed() { dpkg-query -W -f '${Status}\n' "$1" 2>/dev/null | grep -q 'ok installed'; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

updated=
update() { [ -n "$updated" ] || as_root apt-get update -qq; updated=1; }

install() {
	local missing=() package
	for package in "$@"; do
		installed "$package" || missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	echo "installing: ${missing[*]}" >&2
	update
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# For a program that may have come from elsewhere, such as node or rustc.
install_command() { command -v "$1" >/dev/null || install "$2"; }

install_library() {
	installed "$1[0-9]*" && return 0
	update
	install "$(newest "$1")"
}

# Installing these packages would start system services, one of which downloads
# signatures. The tests need only the programs, so they go into .tools.
unpack() {
	local package=$1 program=$2
	[ -e ".tools/bin/${program##*/}" ] && return 0
	echo "unpacking: $package" >&2
	update
	mkdir -p .tools/bin .tools/debs
	(cd .tools/debs && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package")
	dpkg-deb -x .tools/debs/"$package"_*.deb .tools/root
	rm -r .tools/debs
	ln -sf "../root/$program" .tools/bin/
}

# For what Debian lacks: conda NAME SPEC makes .tools/bin/NAME of the program in SPEC.
conda() {
	[ -x ".tools/bin/$1" ] && return 0
	command -v micromamba >/dev/null || { echo "$2 comes from conda-forge: install micromamba" >&2; exit 1; }
	echo "installing: $2" >&2
	micromamba create -y -q -p "$PWD/.tools/conda/$1" --override-channels -c conda-forge "$2" >&2
	mkdir -p .tools/bin
	ln -sf "../conda/$1/bin/${2%%=*}" ".tools/bin/$1"
}

if [ "${1:?usage: scripts/deps.sh demo|test|bench|clippy|kernels|dist-test}" = clippy ]; then
	install rust-clippy
	exit 0
fi

if [ "$1" = dist-test ]; then
	install debootstrap
	exit 0
fi

if [ "$1" = kernels ]; then
	install qemu-system-x86 qemu-system-arm cpio debian-archive-keyring
	exit 0
fi

install_library libclamav
install_library libyara
install_library libarchive
[ "$1" != demo ] || exit 0

install clamav-testfiles yara gcc libc6-dev musl-tools python3 shellcheck curl \
	e2fsprogs zip unzip zstd xz-utils bzip2 p7zip-full binutils cpio rpm skopeo umoci libncurses6 \
	libarchive-tools squashfs-tools genisoimage gcab lz4 lzip ncompress qpdf wixl libgsf-bin openssl \
	chromium chromium-driver
# What clamd's clients below link to.
install libmilter1.0.1 miltertest libicapapi5 libhyperscan5 libluajit-5.1-2 libsodium23 libunwind8 libglib2.0-0
install_command node nodejs
install_command npm npm
install_command rustc rustc
install_command javac default-jdk-headless
unpack clamav usr/bin/clamscan
unpack clamav-daemon usr/sbin/clamd
unpack clamdscan usr/bin/clamdscan
unpack nats-server usr/sbin/nats-server
unpack rspamd usr/bin/rspamd
unpack clamav-milter usr/sbin/clamav-milter
unpack c-icap usr/bin/c-icap
unpack libc-icap-mod-virus-scan "usr/lib/$(gcc -dumpmachine)/c_icap/virus_scan.so"
[ "$1" = bench ] || exit 0

install debootstrap
conda osv-scanner osv-scanner=2.2.2
conda yarn-1 yarn=1.22
conda yarn-berry yarn=4
conda pnpm pnpm=10
conda bun bun=1
