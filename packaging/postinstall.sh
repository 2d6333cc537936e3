#!/bin/sh
set -e
getent passwd frisk >/dev/null ||
	useradd --system --user-group --no-create-home --home-dir /var/lib/frisk --shell /usr/sbin/nologin frisk
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
	systemctl try-restart --no-block frisk.service frisk-worker.service || true
fi
