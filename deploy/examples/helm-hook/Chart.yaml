apiVersion: v2
name: helm-hook
description: A chart with an Argo Rollout, whose gate is waited for by a hook Job. Install it with --wait=legacy
version: 0.1.0
