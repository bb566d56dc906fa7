about: use your Kubernetes logins in ~/.kube/config, on clusters whose hosts are allowed apart
signs: [~/.kube/config]
set:
  KUBECACHEDIR: $DATA/cache/kube  # Otherwise it is ~/.kube/cache.
permissions:
  exec:
    allow: [kubectl, helm]
  fs:
    read: [~/.kube/config]  # Never written, since an `exec` entry is a command.
    write: [$DATA/cache]  # What each cluster offers.
  declare:
    - {class: cloud-creds, why: kubectl reads your cluster logins from ~/.kube/config}
