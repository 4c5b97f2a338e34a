# Values for a Gardener shoot. docs/pools.md says what else to do there, and what has not been tried.
policy:
  # Gardener gives pods the second under the bin-packing profile.
  schedulers: [default-scheduler, bin-packing-scheduler]

# Gardener's scheduler runs as a service account.
schedulerUsers: [system:kube-scheduler, system:serviceaccount:kube-system:kube-scheduler]
