# `make mtest` builds this image.
image: {repository: mtest.invalid/cked, tag: "1", pullPolicy: Never}
cluster:
  name: from-values
