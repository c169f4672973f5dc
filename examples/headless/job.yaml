# One agent's turn on a repository, as a Kubernetes Job. See docs/ci.md.
apiVersion: batch/v1
kind: Job
metadata:
  name: kule-agent
spec:
  backoffLimit: 0 # a second try would be paid for again
  activeDeadlineSeconds: 2400 # above --timeout, since a pod that is ended hands nothing back
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostUsers: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      volumes:
        # Overlays cannot be written on a container's own filesystem.
        - name: work
          emptyDir: { sizeLimit: 20Gi }
      initContainers:
        - name: checkout
          image: kule-agent:0.1.0
          command: [git, clone, --depth=1, "https://git.example.com/project.git", project]
          workingDir: /work
          volumeMounts: [{ name: work, mountPath: /work }]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
        - name: agent
          image: kule-agent:0.1.0
          command:
            - bash
            - -c
            # Once there is an exit code, the next container gives it.
            - |
              mkdir -p "$HOME" && cd project || exit
              run-agent ../results --timeout 30m --budget 5 <<< "$PROMPT"
              test -s ../results/exit-code
          workingDir: /work
          volumeMounts: [{ name: work, mountPath: /work }]
          env:
            - name: PROMPT
              value: Fix the failing test.
            - name: HOME
              value: /work/home
            - name: ANTHROPIC_API_KEY
              valueFrom:
                secretKeyRef: { name: kule-agent, key: ANTHROPIC_API_KEY }
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 8Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            # Kule makes namespaces and mounts, a /proc among them, which the usual profiles refuse.
            procMount: Unmasked
            seccompProfile: { type: Unconfined }
            appArmorProfile: { type: Unconfined }
      containers:
        - name: results
          image: kule-agent:0.1.0
          command:
            - bash
            - -c
            # A log does not keep every byte as it is.
            - tar -cz results | base64; exit "$(cat results/exit-code)"
          workingDir: /work
          volumeMounts: [{ name: work, mountPath: /work, readOnly: true }]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
