about: on macOS, serve on any port, to other machines too, and connect to every program that listens on this Mac
# A server on port 0 needs it, as test suites and Gradle start them. A Linux jail has its own loopback.
open_loopback: true
permissions: {}
