about: on macOS, have the system check certificates, which can be made to fetch any address
# Go programs such as gh and kubectl, and a recent pip, fail with `OSStatus -26276` without it.
services: [certificates, network-settings]
permissions: {}
