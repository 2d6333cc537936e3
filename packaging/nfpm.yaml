# The .deb and the .rpm. scripts/dist.sh fills dist/files, and sets the variables.
name: frisk
arch: ${ARCH}
version: ${VERSION}
section: utils
maintainer: The frisk project
homepage: https://github.com/frisk/frisk
description: |
  file scanner whose engines run in a sandbox
  frisk checks downloads, uploads, mail, dependencies and container images with
  ClamAV, YARA, script analysis, advisories and threat feeds, and gives one verdict.
contents:
  - {src: dist/files/frisk, dst: /usr/bin/frisk}
  - {src: dist/files/man/*, dst: /usr/share/man/man1/}
  - {src: dist/files/completions/frisk.bash, dst: /usr/share/bash-completion/completions/frisk}
  - {src: dist/files/completions/frisk.fish, dst: /usr/share/fish/vendor_completions.d/frisk.fish}
  - {src: dist/files/completions/_frisk, dst: /usr/share/zsh/vendor-completions/_frisk, packager: deb}
  - {src: dist/files/completions/_frisk, dst: /usr/share/zsh/site-functions/_frisk, packager: rpm}
  - {src: dist/files/README.md, dst: /usr/share/doc/frisk/README.md}
  - {src: dist/files/docs/*, dst: /usr/share/doc/frisk/docs/}
  - {src: dist/units/*, dst: /usr/lib/systemd/system/}
  - {src: packaging/config.toml, dst: /etc/frisk/config.toml, type: config|noreplace}
scripts:
  postinstall: packaging/postinstall.sh
  preremove: packaging/preremove.sh
overrides:
  deb:
    depends: [libc6, passwd]
    recommends: [libyara10 | libyara9, libclamav12, libarchive13t64 | libarchive13, python3, ca-certificates]
    suggests: [clamav-freshclam]
  rpm:
    depends: [glibc, shadow-utils]
    recommends: [yara, clamav-lib, libarchive, python3, ca-certificates]
    suggests: [clamav-freshclam]
