#!/bin/sh
echo "a test that runs Claude Code needs the mark e2e" >&2
exit 1
