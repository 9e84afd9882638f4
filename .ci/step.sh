# shellcheck shell=bash
# Sourced by the scripts that .ci/run calls.

# step TITLE prints a heading, with the script's name and its seconds so far.
step() { printf '\n-- %s: %s (%s s)\n' "${0##*/}" "$1" "$SECONDS"; }
