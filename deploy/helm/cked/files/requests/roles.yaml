# Copied from deploy/requests/roles.yaml by scripts/generate. Do not edit.
# Roles for the people who use NodeRequests. Bind one to a user or group:
#   kubectl create clusterrolebinding sre-cked --clusterrole cked-operator --group sre
# policy.yaml is what keeps a cked-operator from decommissions and waivers, so never install these without it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cked-viewer
rules:
  - apiGroups: [cked.cked.github.io]
    resources: [noderequests]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces] # ckecli tells clusters apart by the UID of kube-system
    resourceNames: [kube-system]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases] # ckecli looks for a server's claim
    resourceNames: [cked]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cked-operator # reboots and maintenance
rules:
  - apiGroups: [cked.cked.github.io]
    resources: [noderequests]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [cked]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cked-admin # also decommissions, approvals and waivers
rules:
  - apiGroups: [cked.cked.github.io]
    resources: [noderequests]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [cked]
    verbs: [get]
