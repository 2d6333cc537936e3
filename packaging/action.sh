#!/usr/bin/env bash
# The scanning step of action.yml, which sets the variables.
set -euo pipefail
reports=$RUNNER_TEMP/frisk-reports
mkdir -p "$reports"
echo "reports=$reports" >>"$GITHUB_OUTPUT"

# The runner would obey a file's name or line that looks like a workflow command.
pause=$(head -c 16 /dev/urandom | sha256sum | cut -c 1-32)
echo "::stop-commands::$pause"
trap 'echo "::$pause::"' EXIT

if [ -n "$CONFIG" ] && grep -q '^ *\[sources' "$CONFIG"; then
	frisk update --config "$CONFIG"
fi
scan() {
	frisk scan ${CONFIG:+--config "$CONFIG"} ${POLICY:+--policy "$POLICY"} ${BASELINE:+--baseline "$BASELINE"} \
		${FAIL_ON:+--fail-on "$FAIL_ON"} --format "$1" -- "$SCAN_PATH"
}
# The first scan fills the cache for the others.
status=0
scan text || status=$?
[ "$status" != 2 ] || exit 2
for format in $FORMATS; do
	scan "$format" >"$reports/frisk.$format" || [ $? != 2 ]
done
exit "$status"
