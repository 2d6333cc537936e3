#!/bin/sh
set -e
# dpkg says "remove" and rpm "0", unless this is an upgrade.
if [ -d /run/systemd/system ] && { [ "$1" = remove ] || [ "$1" = 0 ]; }; then
	systemctl disable --now frisk.service frisk-worker.service || true
fi
