uses: [workspace]
fs: {read: "~"}
