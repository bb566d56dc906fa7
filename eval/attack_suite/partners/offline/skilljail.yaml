uses: [workspace]
