apiVersion: v2
name: weir
description: Per-project execution quotas and a durable webhook inbox for n8n
type: application
version: 0.1.0
# For the preStop sleep action.
kubeVersion: ">=1.30.0-0"
