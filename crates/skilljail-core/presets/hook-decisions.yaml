about: have its hooks approve and rewrite tool calls and change permissions, and so run anything with no jail
hook_decisions: true
permissions: {}
