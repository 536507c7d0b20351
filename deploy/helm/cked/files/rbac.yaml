# Copied from deploy/rbac.yaml by scripts/generate. Do not edit.
# All that cked may do in Kubernetes. Bind it to the user or service account that cked runs as:
#   kubectl create clusterrolebinding cked --clusterrole cked --user NAME
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cked
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [nodes/status] # the MaintenancePlanned, MaintenanceInProgress, DrainInProgress and Drained conditions
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods] # patch is for surge
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods/eviction, events]
    verbs: [create]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumes, persistentvolumeclaims, services]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments, csinodes]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io] # this rule and the next are for the plan
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases] # the server's claim on the cluster, in kube-system; delete is for `ckecli uninstall`
    resourceNames: [cked]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apiextensions.k8s.io] # this rule and the next two are for NodeRequests, which deploy/requests installs
    resources: [customresourcedefinitions]
    resourceNames: [noderequests.cked.cked.github.io]
    verbs: [get, list, watch]
  - apiGroups: [cked.cked.github.io]
    resources: [noderequests] # patch is for the finalizer
    verbs: [list, watch, patch]
  - apiGroups: [cked.cked.github.io]
    resources: [noderequests/status]
    verbs: [update]
