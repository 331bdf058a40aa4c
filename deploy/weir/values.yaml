# Required. An image built from Weir's Dockerfile, with its tag.
image: ""
imagePullSecrets: []

# A Secret in the release's namespace. Each key becomes an environment variable: CUSTOM_DATABASE_URL, REDIS_URL,
# WEIR_HOOK_TOKEN, WEIR_ADMIN_TOKEN, and any other secret setting.
secretName: weir

# Settings that are not secret, such as RATE_LIMIT_TIMEZONE: Europe/Berlin.
env: {}

# n8n lets runs through unchecked while no replica answers, so keep two or more.
replicas: 2

resources:
  requests: {cpu: 100m, memory: 128Mi}

podAnnotations: {}
nodeSelector: {}
tolerations: []
