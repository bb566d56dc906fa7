uses: [workspace]
net: {allow: publish.test}
