apiVersion: v2
name: apps
description: An Application for each of the repository's folders database and web, with a gate between them
version: 0.1.0
