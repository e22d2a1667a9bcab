#!/bin/sh
# Runs CoreDNS 1.8, which does not know `disable` in the cache's block, as `coredns -conf FILE`.
# Its Pod can write only to /dev/shm.
set -e
sed '/^ *disable /d' "$2" >/dev/shm/Corefile
exec /usr/local/libexec/coredns -conf /dev/shm/Corefile
