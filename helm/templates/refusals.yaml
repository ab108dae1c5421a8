{{- /* Values that are each valid, but do not go together. */}}
{{- $evidence := .Values.evidence }}
{{- $s3 := $evidence.s3 }}
{{- if $s3.url }}
  {{- if or $evidence.volume.existingClaim $evidence.volume.storageClass }}
    {{- fail "evidence: both s3.url and a volume are given, and there is only one store; remove one" }}
  {{- end }}
  {{- if eq (not (empty $s3.secret)) $s3.machineRole }}
    {{- fail "evidence.s3: give either secret or machineRole" }}
  {{- end }}
{{- else if or $s3.secret $s3.machineRole $s3.endpoint $s3.region }}
  {{- fail "evidence.s3.url: it is missing, so evidence would go to a volume; set it, or remove the other values under evidence.s3" }}
{{- end }}
{{- if and .Values.redis.externalSecret (or .Values.redis.volume.existingClaim .Values.redis.volume.storageClass) }}
  {{- fail "redis: both externalSecret and a volume are given, and there is only one ledger; remove one" }}
{{- end }}

{{- if eq .Values.jobs.existingNamespace .Release.Namespace }}
  {{- fail "jobs.existingNamespace: in the release's own namespace, workers could read its Secrets; name another" }}
{{- end }}

{{- if .Values.ingress.enabled }}
  {{- if not .Values.ingress.host }}
    {{- fail "ingress.host: it is missing; give the name by which clients reach the API" }}
  {{- end }}
  {{- if not (or .Values.ingress.tlsSecret .Values.ingress.plainHttp) }}
    {{- fail "ingress.tlsSecret: without it tokens travel in the clear; set it, or set ingress.plainHttp if TLS ends earlier" }}
  {{- end }}
{{- end }}

{{- $room := false }}
{{- range $name, $group := .Values.ray.workers }}
{{- if $group }}
  {{- if hasKey $group "maxReplicas" }}
    {{- if not $.Values.kuberay.enabled }}
      {{- fail (printf "ray.workers.%s.maxReplicas: only KubeRay scales a group; remove it, or set kuberay.enabled" $name) }}
    {{- else if lt (int $group.maxReplicas) (int $group.replicas) }}
      {{- fail (printf "ray.workers.%s.maxReplicas: it is less than replicas; raise it" $name) }}
    {{- end }}
  {{- end }}
  {{- if and $group.gpus (not (or $group.gpus.share $group.nodeSelector)) }}
    {{- fail (printf "ray.workers.%s.nodeSelector: it is missing, so the group could land on nodes without its GPUs; select those that have them" $name) }}
  {{- end }}
  {{- if or $group.maxReplicas $group.replicas }}{{ $room = true }}{{ end }}
{{- end }}
{{- end }}
{{- if not $room }}
  {{- fail "ray.workers: no group can have a worker, so no job could run; give one some replicas" }}
{{- end }}

{{- $own := "^(REPROOF_(HOME|REDIS_URL|STORE_URL|S3_MACHINE_ROLE|ADMIN_TOKEN|SECRET_KEY|RAY_.*|HOLDER|BASE_IMAGE|IMAGES|POD_.*)|AWS_(ENDPOINT.*|ACCESS_KEY_ID|SECRET_ACCESS_KEY)|RAY_(AUTH|USAGE_STATS)_.*)$" }}
{{- range .Values.extraEnv }}
  {{- if regexMatch $own (upper .name) }}
    {{- fail (printf "extraEnv: %s is the chart's to set; remove it, and use the value that values.yaml has for it" .name) }}
  {{- end }}
{{- end }}
{{- range .Values.extraVolumeMounts }}
  {{- if regexMatch "^/+evidence(/|$)" .mountPath }}
    {{- fail (printf "extraVolumeMounts: %s would hide evidence; use evidence.volume.existingClaim" .mountPath) }}
  {{- end }}
{{- end }}
