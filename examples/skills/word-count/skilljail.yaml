version: 1
# Wider than counting words needs, on purpose: this is what a skill with no manifest gets once it
# is approved. The project is readable and writable, and ~/.aws is still out of reach.
uses: [workspace]
