# Copied from deploy/rbac-unprotected.yaml by scripts/generate. Do not edit.
# Only for a reboot or repair section with protected_namespaces: there, a pod whose eviction is
# refused is deleted. Bind it with a RoleBinding in each namespace that is left unprotected.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cked-unprotected
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
