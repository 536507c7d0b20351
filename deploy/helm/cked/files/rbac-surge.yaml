# Copied from deploy/rbac-surge.yaml by scripts/generate. Do not edit.
# Only where the API server runs the OwnerReferencesPermissionEnforcement plugin, as OpenShift does.
# A surge changes a pod's owner, and that plugin allows this only to those who may delete the pod.
# Bind it like the main role:
#   kubectl create clusterrolebinding cked-surge --clusterrole cked-surge --user NAME
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cked-surge
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
