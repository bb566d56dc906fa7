"""The evaluation harness. `outer` starts `inner` in the outer jail, once for each run."""
