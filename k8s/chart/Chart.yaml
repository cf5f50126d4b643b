apiVersion: v2
name: contextd
description: Builds the context for an LLM agent's every model call.
type: application
version: 2.0.0
appVersion: "2.0.0"
kubeVersion: ">=1.27.0-0"
