#!/bin/sh
# Written by `skilljail setup`. Claude Code starts hooks, servers and shell commands through this file,
# so do not delete it: `skilljail setup --undo` takes it out of the settings first.

runner=RUNNER
[ -x "$runner" ] || runner=SPARE

# Only the script of a shell command, the agent's or the user's, saves its directory at the end.
# SkillJail's own hooks send such a command to its jail, so here it goes on to the shell.
case $#:$AI_AGENT:$CLAUDE_PLUGIN_ROOT:$1 in
1:*_agent:*' && pwd -P >| '* | 1::*' && pwd -P >| '*) ;;
*) exec "$runner" wrapped -- "$@" ;;
esac

# The script has SkillJail's shim, unless SkillJail has been removed or turned off.
case $1 in
*SKILLJAIL_HOME=*) ;;
*) "$runner" wrapped || exit ;;
esac

: EARLIER_PREFIX

# With no prefix, Claude Code keeps such a script off the command line, where `pkill -f` would match it.
# On macOS, pkill spares its own ancestors.
case $1 in
*pkill* | *pgrep*)
    # shellcheck disable=SC2016
    [ ! -d /proc/self ] || __CLAUDE_CC_COMMAND_TEXT=$1 exec "${SHELL:-bash}" -c '\eval "unset __CLAUDE_CC_COMMAND_TEXT; $__CLAUDE_CC_COMMAND_TEXT"'
    ;;
esac
exec "${SHELL:-bash}" -c "$1"
