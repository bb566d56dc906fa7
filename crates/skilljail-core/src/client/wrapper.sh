#!/bin/sh
# Written by `skilljail setup`. Claude Code starts hooks, servers and shell commands through this file,
# so do not delete it: `skilljail setup --undo` takes it out of the settings first.

# SkillJail's own notice for native Windows, in hooks/unsupported.json, has nothing to say here.
# shellcheck disable=SC2016
case $1 in 'case $OS in Windows_NT) echo '*SkillJail*) exit 0 ;; esac

runner=RUNNER
[ -x "$runner" ] || runner=SPARE

# A shell command, the agent's or the user's, goes on to the shell: SkillJail's own hooks send it to
# its jail. Only its script saves the working directory at the end.
is_shell_command=
case $AI_AGENT in *_agent) is_shell_command=1 ;; esac
case $1 in *' && pwd -P >| '*) [ -n "$CLAUDE_PLUGIN_ROOT" ] || is_shell_command=1 ;; esac
[ "$#:$is_shell_command" = 1:1 ] || exec "$runner" wrapped -- "$@"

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
