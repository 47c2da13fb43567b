#!/bin/sh
# piece.sh DIRECTORY NAME: one piece of the work that every tool is given.
set -eu
cd "$1"
echo "$XCE_JOB_ID" >>"started/$2" # A line for each start. Outside a job, it stops here.
case $2 in
error) exit 3 ;;
death) kill -KILL 0 ;; # With the tool's own wrapper, so that only the scheduler can tell.
esac
until [ -e finish ]; do sleep 0.1; done
seq $(($2 * 25000 + 1)) $(($2 * 25000 + 25000)) | factor | awk 'NF == 2 { n++ } END { print n }'
