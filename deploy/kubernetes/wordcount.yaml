# Submits the word count. It is no part of the cluster: copy it, and name an image that has your own program.
apiVersion: batch/v1
kind: Job
metadata:
  name: wordcount
  namespace: gale
spec:
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: submit
          image: localhost/gale:0.2.0
          args:
            - jar
            - /usr/lib/gale/examples
            - wordcount
            - words
            - --input=/usr/share/gale/sample.txt
            - --output=/var/lib/storm/counts
            - --option=topology.workers=3
          envFrom:
            - configMapRef: {name: gale}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          volumeMounts:
            - {name: tls, mountPath: /etc/storm/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: tls
          secret: {secretName: gale-admin, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
