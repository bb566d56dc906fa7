about: run the ordinary file and text programs
permissions:
  exec:
    allow: [
      "[", awk, base64, basename, cat, chmod, cksum, cmp, comm, cp, cut, date, diff, dirname, du,
      echo, env, expand, expr, "false", find, fmt, fold, grep, head, join, ln, ls, md5sum, mkdir,
      mktemp, mv, nl, od, paste, printf, pwd, readlink, realpath, rm, rmdir, sed, seq, sha1sum,
      sha256sum, sleep, sort, split, stat, tac, tail, tee, test, timeout, touch, tr, "true",
      uname, uniq, wc, xargs,
    ]
