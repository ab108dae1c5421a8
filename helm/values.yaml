# docs/deployment.md explains these values. values.schema.json refuses any others.

# Built from the Dockerfile. Every part runs it, Redis included.
image:
  repository: reproof
  tag: "" # By default the chart's appVersion. It may end in @sha256:DIGEST.
  pullPolicy: IfNotPresent
  pullSecrets: [] # Names. They are copied into the namespace of the jobs.

# A Secret of your own with the keys admin-token, ray-token, redis-password and secret-key.
# Otherwise they are generated once.
existingSecret: ""

# For the API, the dispatchers, Redis and the Ray head. Each worker group has its own.
nodeSelector: {}
tolerations: []

api:
  replicas: 1
  service: {type: ClusterIP, port: 8000}
  resources:
    requests: {cpu: 250m, memory: 256Mi}
  assistantSecret: "" # A Secret with the REPROOF_ASSISTANT_ variables. Only the API gets them.

ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  plainHttp: false # Allow an Ingress without tlsSecret, as when TLS ends before it.
  annotations: {}

dispatcher:
  replicas: 1
  resources:
    requests: {cpu: 250m, memory: 1Gi}

ray:
  head:
    resources:
      requests: {cpu: 250m, memory: 512Mi}
  # Groups by name; null removes one. A worker's jobs run in pods on its node, so it should offer what one node has.
  workers:
    cpu:
      replicas: 2
      cpus: 2 # Offered to jobs. A search takes two.
      # maxReplicas: 10     With KubeRay, the group grows from replicas to this.
      # resources: {}       Of the worker's own pod. By default half of `cpus`, and 1Gi.
      # nodeSelector: {}
      # tolerations: []
    # a100:
    #   replicas: 1
    #   cpus: 16
    #   gpus: {count: 4, type: A100, share: false}
    #   nodeSelector: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB}

# A RayCluster with autoscaling, in place of Deployments. It needs the KubeRay operator, 1.7 or later.
kuberay:
  enabled: false
  idleSeconds: 300

# The pods in which submitted code is built and run.
jobs:
  existingNamespace: "" # Otherwise the chart makes one.
  baseImage: "" # For package pins. By default Reproof's own.
  images: [] # Patterns of the other images that contracts may name.
  runtimeClass: ""
  priorityClass: ""
  requestShare: 0.25 # Of a job's CPUs and memory limit, the part that its pod requests.
  startSeconds: 300

builds:
  index: "" # A mirror of the public package index.
  hosts: [] # Private HOST or HOST:PORT that builds may reach.

redis:
  externalSecret: "" # A Secret whose key `url` names a Redis of your own. Otherwise the chart runs one.
  volume: {size: 8Gi, storageClass: "", existingClaim: ""}
  resources:
    requests: {cpu: 250m, memory: 512Mi}

evidence:
  # With ReadWriteOnce, the API and the dispatchers are kept together on one node.
  volume: {size: 20Gi, storageClass: "", existingClaim: "", accessMode: ReadWriteOnce}
  s3:
    url: "" # s3://BUCKET/PREFIX, in place of the volume.
    region: ""
    endpoint: ""
    secret: "" # With the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
    machineRole: false # In place of the secret, the cloud's role for the pod.
    serviceAccountAnnotations: {} # For that role, on the accounts of the API and the dispatchers.

telemetry:
  endpoint: "" # An OTLP/HTTP collector.
  headersSecret: "" # A Secret whose key `headers` is OTEL_EXPORTER_OTLP_HEADERS.

networkPolicy:
  enabled: true # The policy that cuts off the jobs is always there.
  apiFrom: [] # Peers that may reach the API. If empty, any.

# For the API, the dispatchers and the workers: other settings, a proxy, certificates.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
