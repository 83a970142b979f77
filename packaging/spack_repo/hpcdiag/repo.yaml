repo:
  namespace: hpcdiag
  api: v2.0
