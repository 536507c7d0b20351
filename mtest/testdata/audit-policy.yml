apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - level: Request
    userGroups: [cked, "system:serviceaccounts:cked"]
    verbs: [create, update, patch, delete, deletecollection]
    resources:
      - resources: [nodes, pods, pods/eviction]
