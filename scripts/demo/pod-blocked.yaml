# What a kubelet reports of a container whose Secret does not exist.
status:
  conditions:
  - {type: PodScheduled, status: "True"}
  - {type: Ready, status: "False", reason: ContainersNotReady}
  containerStatuses:
  - name: controller
    image: registry.example.com/storage-controller:1.7.0
    imageID: ""
    ready: false
    restartCount: 0
    state:
      waiting: {reason: CreateContainerConfigError, message: secret "client-tls" not found}
