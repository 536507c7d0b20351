# Copied from deploy/requests/crd.yaml by scripts/generate. Do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: noderequests.cked.cked.github.io
spec:
  group: cked.cked.github.io
  names:
    kind: NodeRequest
    listKind: NodeRequestList
    plural: noderequests
    singular: noderequest
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.nodeName
      name: Node
      type: string
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.waitingOn
      name: Waiting On
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.result
      name: Result
      priority: 1
      type: string
    - jsonPath: .spec.reason
      name: Reason
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          NodeRequest asks cked to decommission a node, to reboot it, or to take it out for maintenance.
          It acts once, on the Node that had the name when cked first saw the request. Deleting it, or
          setting spec.ended, cancels the work or ends the maintenance.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is what is asked for. Only approved, allow, poweredOff
              and ended may change later.
            properties:
              action:
                description: |-
                  Action is what follows the drain. Decommission deletes the Node, Reboot runs the reboot command,
                  and Maintenance runs the procedure, or else keeps the node out until the request ends. It cannot be changed.
                enum:
                - Decommission
                - Reboot
                - Maintenance
                type: string
                x-kubernetes-validations:
                - message: action cannot be changed; make another request
                  rule: self == oldSelf
              allow:
                description: |-
                  Allow lists the reasons of the blockers to waive. A waiver is not taken back by removing it.
                  Only someone who may delete the Node may set it.
                items:
                  description: Waiver is the reason of a blocker that an administrator
                    may waive.
                  enum:
                  - budget
                  - window
                  - alert
                  - unhealthy-cluster
                  - control-plane
                  - quorum
                  - capacity
                  - local-volume
                  - bare-pod
                  - empty-dir
                  - do-not-disrupt
                  - job
                  - pod-returns
                  - recovery
                  - volume
                  - address
                  - node-not-working
                  type: string
                maxItems: 32
                type: array
              approved:
                description: |-
                  Approved releases a request that is held by hold, by the mass guard, or for a procedure that
                  destroys data. Only someone who may delete the Node may set it.
                type: boolean
              batch:
                description: Batch is a name for several requests. A node that has
                  been through a batch is not taken out for it again.
                maxLength: 1000
                type: string
              ended:
                description: Ended cancels the work, or ends the maintenance, and
                  keeps the object. Clearing it starts nothing.
                type: boolean
              hold:
                description: Hold keeps the request from starting until approved is
                  set.
                type: boolean
              keepNode:
                description: KeepNode makes a Decommission stop after the drain, and
                  leave the Node cordoned.
                type: boolean
              nodeName:
                description: NodeName is the name of the Node. It cannot be changed.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                x-kubernetes-validations:
                - message: nodeName cannot be changed; make another request
                  rule: self == oldSelf
              notBefore:
                description: NotBefore is when the drain may start at the earliest,
                  such as 2030-01-31T22:00:00Z.
                format: date-time
                pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                type: string
              params:
                additionalProperties:
                  type: string
                description: 'Params reach the procedure as environment variables:
                  kernel-version becomes CKED_PARAM_KERNEL_VERSION.'
                maxProperties: 32
                type: object
                x-kubernetes-validations:
                - message: a parameter's name takes up to 63 letters, digits, dashes
                    and underscores
                  rule: self.all(key, key.matches('^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$'))
              poweredOff:
                description: |-
                  PoweredOff is your word that the machine is off, so that its pods and volumes may be released
                  without its kubelet. It is refused while the Node is Ready, and holds only until the Node is
                  Ready again. Only someone who may delete the Node may set it.
                type: boolean
              procedure:
                description: Procedure names a procedure of cluster.yml, which a Maintenance
                  runs on the drained node.
                maxLength: 253
                type: string
              reason:
                description: Reason says why, for the people who come across the node
                  or its history.
                maxLength: 1000
                type: string
              requestedBy:
                description: RequestedBy is the user who made the request, for the
                  history. It must be that user's own name.
                maxLength: 1000
                type: string
              surge:
                description: Surge starts a replacement before each pod is evicted,
                  wherever its workload allows that.
                type: boolean
            required:
            - action
            - nodeName
            type: object
            x-kubernetes-validations:
            - message: procedure is only for the action Maintenance
              rule: self.action == 'Maintenance' || !has(self.procedure)
            - message: params are for a procedure; name one
              rule: has(self.procedure) || !has(self.params)
            - message: keepNode is only for the action Decommission
              rule: self.action == 'Decommission' || !has(self.keepNode) || !self.keepNode
            - message: nothing waives quorum for a decommission, because the member
                would not come back
              rule: self.action != 'Decommission' || !has(self.allow) || !('quorum'
                in self.allow)
          status:
            description: Status is what has come of the request. The cked server writes
              it.
            properties:
              admittedAt:
                description: AdmittedAt is when the latest drain started.
                format: date-time
                type: string
              blockers:
                description: Blockers say what the request waits for. At most 20 are
                  listed, those that need action first.
                items:
                  description: Blocker is one thing that a request waits for.
                  properties:
                    command:
                      description: Command releases the request, or shows what is
                        in the way.
                      type: string
                    message:
                      description: Message says what is wrong, and what would release
                        the request.
                      type: string
                    needsAction:
                      description: 'NeedsAction says that waiting will not help: someone
                        has to change something.'
                      type: boolean
                    object:
                      description: Object names what is in the way.
                      type: string
                    pod:
                      description: Pod is one of those pods.
                      type: string
                    reason:
                      description: Reason is the stable word for this kind of blocker,
                        such as pdb, budget or window.
                      type: string
                    since:
                      description: Since is when the blocker appeared.
                      format: date-time
                      type: string
                    workload:
                      description: Workload is whose pods are in the way.
                      type: string
                  required:
                  - reason
                  type: object
                type: array
              conditions:
                description: |-
                  Conditions are Drained, which says that the node is empty and yours, and Complete, which says
                  that the request has finished.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              entryIndex:
                description: EntryIndex is the index of the request's entry in the
                  queue of its action.
                format: int64
                type: integer
              finishedAt:
                description: FinishedAt is when the entry finished.
                format: date-time
                type: string
              message:
                description: Message says why the request, or the latest change to
                  it, was refused.
                type: string
              nodeUID:
                description: NodeUID is the UID of the Node to which the request is
                  bound.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status answers.
                format: int64
                type: integer
              phase:
                description: |-
                  Phase is the status of the request's entry: held, queued, draining, removing, rebooting,
                  in-maintenance, returning, done, cancelling or cancelled. It is refused if no entry could be
                  made, and ended if the request has ended while others keep the node out.
                type: string
              result:
                description: Result says how a request came to be done, such as removed,
                  rebooted, maintained or skipped.
                type: string
              timeline:
                description: Timeline is the latest 20 events of the entry, oldest
                  first. It never has a command's output.
                items:
                  description: Event is one step in the life of a request's entry.
                  properties:
                    at:
                      description: At is when it happened.
                      format: date-time
                      type: string
                    by:
                      description: By is who caused it, unless the server did.
                      type: string
                    kind:
                      description: Kind is what happened, such as requested, approved
                        or done.
                      type: string
                    message:
                      description: Message has the details.
                      type: string
                  required:
                  - at
                  - kind
                  type: object
                type: array
              waitingOn:
                description: WaitingOn lists the reasons of the blockers.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
