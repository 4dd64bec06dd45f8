# What a kubelet reports of a container whose image does not exist.
status:
  conditions:
  - {type: PodScheduled, status: "True"}
  - {type: Ready, status: "False", reason: ContainersNotReady}
  containerStatuses:
  - name: controller
    image: registry.example.com/storage-controller:1.8.O
    imageID: ""
    ready: false
    restartCount: 0
    state:
      waiting: {reason: ErrImagePull, message: manifest unknown}
