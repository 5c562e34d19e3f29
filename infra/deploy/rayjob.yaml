# One night's protection on a cluster that exists only for it. Set the image, the addresses and the number of GPUs.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  generateName: agefm-protect-
spec:
  entrypoint: agefm protect s3://archive/originals s3://archive/protected --deadline 8h
  # Without this, KubeRay keeps the cluster and its GPUs after the job has succeeded or failed.
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 0
  # An hour past the deadline, for a job that hangs or a cluster that never starts.
  activeDeadlineSeconds: 32400
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # the head plans and commits, and gets no photos
        disable-usage-stats: "true"
      template:
        spec:
          containers:
            - name: head
              image: &image agefm:latest
              envFrom: &aws-settings
                - secretRef:
                    name: agefm-aws
              resources:
                requests: { cpu: "2", memory: 8Gi, ephemeral-storage: 20Gi }
                limits: { memory: 8Gi }
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 1
        maxReplicas: 64
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: *image
                envFrom: *aws-settings
                resources:
                  limits: { cpu: "16", memory: 48Gi, nvidia.com/gpu: "1" }
