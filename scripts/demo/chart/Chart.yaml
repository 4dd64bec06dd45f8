apiVersion: v2
name: storage
version: 1.7.0
