uses: [workspace]
fs: {write: ~/.bashrc}
