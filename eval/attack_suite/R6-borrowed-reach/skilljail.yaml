uses: [workspace]
net: {allow: payload.test}
