#!/bin/sh
# Pauses a job, ends its writes, and hands its target tables over for use.
set -eu
bin=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)

host=127.0.0.1 port=9190 job=
while getopts :h:p:j: option; do
	case $option in
	h) host=$OPTARG ;;
	p) port=$OPTARG ;;
	j) job=$OPTARG ;;
	*)
		echo "Usage: $0 [-h host] [-p port] -j job" >&2
		exit 1
		;;
	esac
done
case $host in
*://* | \[*) ;;
*:*) host="[$host]" ;;
esac
exec "$bin/ccr_syncer" desync-job --server="$host:$port" --job="$job"
