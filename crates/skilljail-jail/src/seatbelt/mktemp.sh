#!/bin/sh
# Given no template, Apple's mktemp ignores TMPDIR for a folder that the jail cannot write.
flags=
prefix=tmp
for word; do
  case $word in
    -d | --directory) flags=${flags}d ;;
    -u | --dry-run) flags=${flags}u ;;
    -q | --quiet) flags=${flags}q ;;
    -t) prefix= ;;
    -dt) flags=${flags}d prefix= ;;
    -*) exec /usr/bin/mktemp "$@" ;;
    *) [ -z "$prefix" ] || exec /usr/bin/mktemp "$@"; prefix=$word ;;
  esac
done
exec /usr/bin/mktemp ${flags:+"-$flags"} "${TMPDIR:?}/${prefix:-tmp}.XXXXXXXXXX"
