apiVersion: v2
name: linewarden
description: "Visual inspection for production lines: camera frames in, one verdict out."
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.29.0-0"  # for Triton as a sidecar that outlasts its Ray node's drain
