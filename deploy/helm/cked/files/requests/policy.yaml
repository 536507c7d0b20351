# Copied from deploy/requests/policy.yaml by scripts/generate. Do not edit.
# Who may ask for what. It needs Kubernetes 1.30 or later, and no webhook.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: noderequests.cked.cked.github.io
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [cked.cked.github.io]
        apiVersions: ["*"]
        resources: [noderequests]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    # Finalizers and labels pass. An owner does not, as the garbage collector would delete the request for it.
    - name: not-only-metadata
      expression: >-
        request.operation != 'UPDATE' || object.spec != oldObject.spec ||
        has(object.metadata.ownerReferences) &&
        (!has(oldObject.metadata.ownerReferences) || object.metadata.ownerReferences != oldObject.metadata.ownerReferences)
  variables:
    - name: spec
      expression: "request.operation == 'DELETE' ? oldObject.spec : object.spec"
    - name: creates
      expression: request.operation == 'CREATE'
    - name: waives
      expression: >-
        variables.creates
        ? object.spec.?approved.orValue(false) || object.spec.?poweredOff.orValue(false) || size(object.spec.?allow.orValue([])) > 0
        : request.operation == 'UPDATE' && (
        object.spec.?approved.orValue(false) != oldObject.spec.?approved.orValue(false) ||
        object.spec.?poweredOff.orValue(false) != oldObject.spec.?poweredOff.orValue(false) ||
        object.spec.?allow.orValue([]) != oldObject.spec.?allow.orValue([]))
  validations:
    - expression: "!variables.creates || object.spec.?requestedBy.orValue('') in ['', request.userInfo.username]"
      messageExpression: "'spec.requestedBy must be your own name, ' + request.userInfo.username + ', or be left out'"
      message: spec.requestedBy must be your own name, or be left out
      reason: Forbidden
    - expression: >-
        request.operation != 'UPDATE' ||
        object.spec.?procedure.orValue('') == oldObject.spec.?procedure.orValue('') &&
        object.spec.?params.orValue({}) == oldObject.spec.?params.orValue({}) &&
        object.spec.?reason.orValue('') == oldObject.spec.?reason.orValue('') &&
        object.spec.?batch.orValue('') == oldObject.spec.?batch.orValue('') &&
        object.spec.?notBefore == oldObject.spec.?notBefore &&
        object.spec.?hold.orValue(false) == oldObject.spec.?hold.orValue(false) &&
        object.spec.?surge.orValue(false) == oldObject.spec.?surge.orValue(false) &&
        object.spec.?keepNode.orValue(false) == oldObject.spec.?keepNode.orValue(false) &&
        object.spec.?requestedBy.orValue('') == oldObject.spec.?requestedBy.orValue('')
      message: only approved, allow, poweredOff and ended may change; end this request and make another
      reason: Invalid
    - expression: >-
        variables.spec.action != 'Decommission' && !variables.waives ||
        authorizer.group('').resource('nodes').name(variables.spec.nodeName).check('delete').allowed()
      message: >-
        only someone who may delete the Node may make, change or delete a Decommission, or set approved, allow or
        poweredOff; the ClusterRole cked-admin has that right
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: noderequests.cked.cked.github.io
spec:
  policyName: noderequests.cked.cked.github.io
  validationActions: [Deny]
