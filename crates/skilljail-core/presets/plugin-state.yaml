about: keep its plugin's state in this project's .claude/PLUGIN.local.md, which that plugin's hooks act on
plugin_state: true
permissions: {}
