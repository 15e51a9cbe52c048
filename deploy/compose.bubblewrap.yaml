# Lets workers make user namespaces, so that commands run under bubblewrap instead of Landlock.
# It takes Docker's own filters off the worker. See docs/deploy.md.
services:
  worker:
    security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
