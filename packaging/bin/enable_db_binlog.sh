#!/bin/sh
# Turns the binlog on for a Doris database and its tables.
set -eu
bin=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)

host=127.0.0.1 port=9030 user=root db=
while getopts :h:p:u:P:d: option; do
	case $option in
	h) host=$OPTARG ;;
	p) port=$OPTARG ;;
	u) user=$OPTARG ;;
	P) export DORISYNC_DORIS_PASSWORD="$OPTARG" ;; # every user can read a command line
	d) db=$OPTARG ;;
	*)
		echo "Usage: $0 [-h host] [-p port] [-u user] [-P password] -d db" >&2
		exit 1
		;;
	esac
done
exec "$bin/ccr_syncer" enable-binlog --host="$host" --port="$port" --user="$user" --database="$db"
