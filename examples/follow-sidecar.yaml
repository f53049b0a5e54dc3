# Adds `walahead follow` to a StatefulSet that runs the official postgres:18 image:
#
#   kubectl patch statefulset postgres --patch-file follow-sidecar.yaml
#
# That restarts the pods. Change the names, paths and user id to match yours.
# docs/recipes.md says what has been tested.
spec:
  template:
    spec:
      # Lets follow see the startup process, its only source of a position until SQL answers.
      shareProcessNamespace: true
      volumes:
        - { name: socket, emptyDir: {} }
        - { name: walahead-tmp, emptyDir: {} }
      containers:
        - name: postgres
          volumeMounts:
            - { name: socket, mountPath: /var/run/postgresql }
        - name: walahead
          # Build this yourself: Node.js 20.19 or newer, with walahead installed globally.
          image: registry.example.com/walahead:0.2.0
          command: [walahead, follow]
          args:
            - --pgdata=/var/lib/postgresql/18/docker
            - --json
            - --metrics-port=9931
            # Prometheus scrapes from outside the pod.
            - --metrics-host=0.0.0.0
          env:
            - { name: PGUSER, value: postgres }
          ports:
            - { name: walahead, containerPort: 9931 }
          # Warmed pages are charged to this container. It fills a quarter of what is left free.
          resources:
            requests: { cpu: 100m, memory: 1Gi }
            limits: { memory: 4Gi }
          securityContext:
            # The server's user.
            runAsUser: 999
            runAsGroup: 999
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            # Mount WAL and tablespace volumes too, each at the path that the server uses.
            - { name: data, mountPath: /var/lib/postgresql, readOnly: true }
            - { name: socket, mountPath: /var/run/postgresql }
            - { name: walahead-tmp, mountPath: /tmp }
