{{/* Takes a dict, and leaves out what is empty. Kubernetes would expand $(NAME) in a value. */}}
{{- define "reproof.variables" -}}
{{- range $name, $value := . }}
{{- if $value }}
- {name: {{ $name }}, value: {{ toString $value | replace "$" "$$" | toJson }}}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes (list VARIABLE SECRET KEY). */}}
{{- define "reproof.secretVariable" -}}
- {name: {{ index . 0 }}, valueFrom: {secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 2 }}}}}
{{- end }}

{{- define "reproof.addressVariable" -}}
- {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
{{- end }}

{{/* For the API, the dispatchers and the workers. */}}
{{- define "reproof.commonVariables" -}}
{{- include "reproof.variables" (dict "OTEL_EXPORTER_OTLP_ENDPOINT" .Values.telemetry.endpoint) }}
{{- with .Values.telemetry.headersSecret }}
{{ include "reproof.secretVariable" (list "OTEL_EXPORTER_OTLP_HEADERS" . "headers") }}
{{- end }}
{{- range .Values.extraEnv }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* The ledger, the key to its secrets, and the evidence store. No Ray worker gets these. */}}
{{- define "reproof.storageVariables" -}}
{{- if .Values.redis.externalSecret -}}
{{ include "reproof.secretVariable" (list "REPROOF_REDIS_URL" .Values.redis.externalSecret "url") }}
{{- else -}}
{{ include "reproof.secretVariable" (list "REDIS_PASSWORD" (include "reproof.secret" .) "redis-password") }}
- {name: REPROOF_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@{{ include "reproof.name" . }}-redis:6379"}
{{- end }}
{{ include "reproof.secretVariable" (list "REPROOF_SECRET_KEY" (include "reproof.secret" .) "secret-key") }}
{{- $s3 := .Values.evidence.s3 }}
{{- include "reproof.variables" (dict
  "REPROOF_STORE_URL" ($s3.url | default "/evidence")
  "REPROOF_S3_MACHINE_ROLE" $s3.machineRole
  "AWS_REGION" $s3.region
  "AWS_ENDPOINT_URL" $s3.endpoint) }}
{{- if $s3.secret }}
{{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
{{ include "reproof.secretVariable" (list . $s3.secret .) }}
{{- end }}
{{- end }}
{{- end }}

{{/* `reproof node` sets the quiet ones itself. They are here for the containers that KubeRay adds. */}}
{{- define "reproof.rayVariables" -}}
{{ include "reproof.addressVariable" . }}
{{ include "reproof.secretVariable" (list "RAY_AUTH_TOKEN" (include "reproof.secret" .) "ray-token") }}
- {name: RAY_AUTH_MODE, value: token}
- {name: RAY_USAGE_STATS_ENABLED, value: "0"}
- {name: RAY_USAGE_STATS_REPORT_URL, value: "http://127.0.0.1:9/"}
- {name: RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER, value: "0"}
- {name: RAY_ENABLE_UV_RUN_RUNTIME_ENV, value: "0"}
{{- end }}

{{/* For a part that starts jobs' pods. Takes (list $ NODE_SELECTOR TOLERATIONS). */}}
{{- define "reproof.holderVariables" -}}
{{- $ := first . }}
{{- $jobs := $.Values.jobs }}
{{- $base := $jobs.baseImage | default (include "reproof.image" $) }}
{{- include "reproof.variables" (dict
  "REPROOF_HOLDER" "pod"
  "REPROOF_BASE_IMAGE" $base
  "REPROOF_IMAGES" (prepend $jobs.images $base | join ",")
  "REPROOF_POD_NAMESPACE" (include "reproof.jobsNamespace" $)
  "REPROOF_POD_LABELS" (dict "app.kubernetes.io/instance" $.Release.Name | toJson)
  "REPROOF_POD_PULL_POLICY" $.Values.image.pullPolicy
  "REPROOF_POD_PULL_SECRETS" (join "," $.Values.image.pullSecrets)
  "REPROOF_POD_RUNTIME_CLASS" $jobs.runtimeClass
  "REPROOF_POD_PRIORITY_CLASS" $jobs.priorityClass
  "REPROOF_POD_REQUEST_SHARE" $jobs.requestShare
  "REPROOF_POD_START_SECONDS" $jobs.startSeconds
  "REPROOF_POD_NODE_SELECTOR" (index . 1 | toJson)
  "REPROOF_POD_TOLERATIONS" (index . 2 | toJson)
  "REPROOF_BUILD_HOSTS" (join "," $.Values.builds.hosts)
  "UV_DEFAULT_INDEX" $.Values.builds.index) }}
{{- end }}
