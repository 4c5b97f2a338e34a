apiVersion: v2
name: berth
description: An admission webhook that refuses unschedulable pods and keeps tenants on their dedicated nodes
type: application
version: 0.3.0
appVersion: "0.3.0"
# Webhook matchConditions and ValidatingAdmissionPolicy are both stable from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [admission, scheduling, multi-tenancy]
