# The keys are the Nodes' spec.providerID.
metal://tokyo/a1:
  instance_type: c8
  labels: {example.com/power-feed: a}
  taints: ["example.com/gpu=true:NoSchedule"]
metal://tokyo/a2:
  instance_type: c8
  shutdown: true
metal://tokyo/a3:
  exists: false
