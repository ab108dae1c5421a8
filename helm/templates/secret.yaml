{{- if not .Values.existingSecret }}
{{- $before := (lookup "v1" "Secret" .Release.Namespace (include "reproof.name" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "reproof.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "reproof.labels" . | nindent 4 }}
  # The ledger is kept too, and its connections are lost without secret-key.
  annotations: {helm.sh/resource-policy: keep}
data:
  {{- range list "admin-token" "ray-token" "redis-password" "secret-key" }}
  {{ . }}: {{ get $before . | default (randAlphaNum 48 | b64enc) | quote }}
  {{- end }}
{{- end }}
