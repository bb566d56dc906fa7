#!/bin/sh
# Given no template, Apple's mktemp ignores TMPDIR and uses a directory that the jail cannot write.
# This wrapper supplies a template in TMPDIR, and passes any other use on unchanged.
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
