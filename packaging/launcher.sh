#!/bin/sh
# Runs walahead with the Node that came with it. It needs no program from PATH, unless none came.
self=$0
case $self in */*) ;; *) self=./$self ;; esac
[ -L "$self" ] && self=$(command -p readlink -f "$self")
libexec=${self%/*}/libexec

node=$libexec/node/bin/node
if [ ! -e "$node" ]; then
  node=node
  # This feature came with the oldest Node that will do.
  if ! node -e 'process.exit(process.features.require_module ? 0 : 1)' 2>/dev/null; then
    echo "walahead: this package carries no Node, and needs Node 20.19 or later on PATH. walahead-restore needs none." >&2
    exit 1
  fi
fi
exec "$node" "$libexec/walahead/bin/walahead.js" "$@"
