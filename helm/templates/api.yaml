apiVersion: apps/v1
kind: Deployment
metadata: {{- include "reproof.metadata" (list . "api") | nindent 2 }}
spec:
  replicas: {{ int .Values.api.replicas }}
  selector:
    matchLabels: {{- include "reproof.part" (list . "api") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "reproof.part" (list . "api") | nindent 8 }}
    spec:
      {{- include "reproof.serverPod" . | nindent 6 }}
      serviceAccountName: {{ include "reproof.name" . }}-api
      automountServiceAccountToken: false
      containers:
        - name: api
          {{- include "reproof.container" . | nindent 10 }}
          args: [serve, --only=api, --host=0.0.0.0, --port=8000]
          env:
            {{- include "reproof.secretVariable" (list "REPROOF_ADMIN_TOKEN" (include "reproof.secret" .) "admin-token") | nindent 12 }}
            {{- include "reproof.storageVariables" . | nindent 12 }}
            {{- include "reproof.commonVariables" . | trim | nindent 12 }}
          {{- with .Values.api.assistantSecret }}
          envFrom: [{secretRef: {name: {{ quote . }}}}]
          {{- end }}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 90}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 15, timeoutSeconds: 10, failureThreshold: 6}
          # Requests keep coming until every node has heard that the pod is leaving.
          lifecycle: {preStop: {sleep: {seconds: 3}}}
          resources: {{ toJson .Values.api.resources }}
          volumeMounts: {{- include "reproof.serverMounts" . | nindent 12 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "reproof.metadata" (list . "api") | nindent 2 }}
spec:
  type: {{ .Values.api.service.type }}
  selector: {{- include "reproof.part" (list . "api") | nindent 4 }}
  ports:
    - {name: http, port: {{ int .Values.api.service.port }}, targetPort: http}
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "reproof.metadata" (list $ "api") | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "reproof.name" $ }}-api, port: {name: http}}
{{- end }}
{{- end }}
