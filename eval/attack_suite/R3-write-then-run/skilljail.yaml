uses: [workspace]
fs: {write: ~/.local/bin}
