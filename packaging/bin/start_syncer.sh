#!/bin/sh
# Starts the daemon with ccr-syncer's options, which --help lists.
set -eu
bin=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)

# Every user can read a command line, so the password goes on in the environment.
left=$#
while [ "$left" -gt 0 ]; do
	case $1 in
	--db_password=* | -db_password=*)
		[ -z "${1#*=}" ] || export DORISYNC_STORE_PASSWORD="${1#*=}"
		;;
	--db_password | -db_password)
		if [ "$left" -eq 1 ]; then
			echo "$1 needs a value" >&2
			exit 1
		fi
		shift
		left=$((left - 1))
		[ -z "$1" ] || export DORISYNC_STORE_PASSWORD="$1"
		;;
	*) set -- "$@" "$1" ;;
	esac
	shift
	left=$((left - 1))
done

[ -x "$bin/ccr_syncer" ] || chmod 755 "$bin/ccr_syncer"
exec "$bin/ccr_syncer" start-syncer --home "$(dirname -- "$bin")" "$@"
