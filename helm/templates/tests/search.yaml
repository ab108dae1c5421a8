apiVersion: v1
kind: Pod
metadata:
  {{- include "reproof.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  {{- include "reproof.pod" . | nindent 2 }}
  {{- include "reproof.placement" . | nindent 2 }}
  automountServiceAccountToken: false
  restartPolicy: Never
  volumes:
    - {name: tmp, emptyDir: {}}
  containers:
    - name: search
      {{- include "reproof.container" . | nindent 6 }}
      workingDir: /tmp
      command: [tini, -g, --, bash, -euc]
      args:
        - |
          version=`python -c 'import sys; print(*sys.version_info[:2], sep=".")'`
          echo "${CONTRACT//PYTHON/$version}" >contract.toml
          echo "$TARGET" >target.py
          # A witness exits 1. Its replay shows that the evidence was stored.
          reproof run contract.toml --json >result || test $? -eq 1
          cat result
          reproof replay `python -c 'import json; r = json.load(open("result")); assert r["verdict"] == "witness"; print(r["bundle"])'`
      env:
        {{- include "reproof.secretVariable" (list "REPROOF_TOKEN" (include "reproof.secret" .) "admin-token") | nindent 8 }}
        {{- include "reproof.variables" (dict
          "REPROOF_URL" (printf "http://%s-api:%d" (include "reproof.name" .) (int .Values.api.service.port))
          "REPROOF_PLAIN_HTTP" "true"
          "REPROOF_HOME" "/tmp/home"
          "CONTRACT" (.Files.Get "search/contract.toml")
          "TARGET" (.Files.Get "search/target.py")) | trim | nindent 8 }}
      resources: {{ toJson .Values.api.resources }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
