name: frisk
description: Scan the checkout with frisk, and fail on a block or an incomplete scan
inputs:
  path:
    description: The file or folder to scan
    default: .
  config:
    description: A config file, as frisk init writes. Its sources are downloaded first
  policy:
    description: A policy file, with exclusions and waivers
  baseline:
    description: An earlier JSON report. Only what is new since then fails
  fail-on:
    description: The least severity that blocks
  formats:
    description: The reports to write, with spaces between, out of json, sarif, html and cyclonedx
    default: sarif html
outputs:
  reports:
    description: The folder that holds frisk.FORMAT for each format
    value: ${{ steps.scan.outputs.reports }}
runs:
  using: composite
  steps:
    - uses: actions/setup-go@v5
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false
    - shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        scripts/deps.sh demo
        CGO_ENABLED=0 go build -o "$RUNNER_TEMP/frisk-bin/frisk" ./cmd/frisk
        echo "$RUNNER_TEMP/frisk-bin" >>"$GITHUB_PATH"
    - id: scan
      shell: bash
      # Inputs reach the script as variables, so that none can become code.
      env:
        SCAN_PATH: ${{ inputs.path }}
        CONFIG: ${{ inputs.config }}
        POLICY: ${{ inputs.policy }}
        BASELINE: ${{ inputs.baseline }}
        FAIL_ON: ${{ inputs.fail-on }}
        FORMATS: ${{ inputs.formats }}
      run: '"$GITHUB_ACTION_PATH/packaging/action.sh"'
