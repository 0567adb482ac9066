#!/bin/sh
# Stops the daemons that start_syncer.sh --daemon has started. --help lists the options.
set -eu
bin=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)

for option in "$@"; do
	case $option in
	-h | --help)
		"$bin/ccr_syncer" stop-syncer --help
		exit 1
		;;
	esac
done
exec "$bin/ccr_syncer" stop-syncer --home "$(dirname -- "$bin")" "$@"
